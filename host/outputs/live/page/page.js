// Text from the run reaches the page only through textContent.

const STATUS_INTERVAL_MS = 500;
const PICTURE_INTERVAL_MS = 40;
const RETRY_INTERVAL_MS = 1000;
const PATIENCE_MS = 15000;

const byId = (id) => document.getElementById(id);
const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
const count = (number) => number.toLocaleString("en");
const milliseconds = (seconds) => (seconds === null ? "–" : (seconds * 1000).toFixed(2));

function duration(seconds) {
  if (seconds < 120) return `${Math.floor(seconds)} s`;
  if (seconds < 7200) return `${Math.floor(seconds / 60)} min`;
  if (seconds < 172800) return `${Math.floor(seconds / 3600)} h`;
  return `${Math.floor(seconds / 86400)} days`;
}

// Leaves unchanged text alone, so that it can be selected and copied.
function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

function setBadge(element, text, kind) {
  setText(element, text);
  element.className = `badge ${kind}`;
}

function fillChildren(parent, items, make, fill) {
  while (parent.children.length > items.length) parent.lastElementChild.remove();
  while (parent.children.length < items.length) parent.append(make());
  items.forEach((item, index) => fill(parent.children[index], item));
}

function fillRows(body, template, items, fill) {
  const make = () => byId(template).content.firstElementChild.cloneNode(true);
  fillChildren(byId(body), items, make, (row, item) => {
    fill((selector) => row.querySelector(selector), item);
  });
}

function showFailure(failure) {
  byId("failure").hidden = !failure;
  if (!failure) return;
  byId("failure-source").hidden = !failure.line;
  setText(byId("failure-age"), `${duration(failure.age_seconds)} ago`);
  // The folder would crowd out the message, so it is left to the tooltip.
  const folder = failure.file.slice(0, failure.file.lastIndexOf("/") + 1);
  const shorten = (text) => (folder.length > 1 ? text.replaceAll(folder, "") : text);
  byId("failure-place").title = failure.file;
  setText(byId("failure-place"), `${shorten(failure.file)}, line ${failure.line}`);
  setText(byId("failure-line"), String(failure.line));
  setText(byId("failure-text"), failure.source_line.trim());
  setText(byId("failure-message"), shorten(failure.message));
}

function showStages(stages) {
  const cost = (stage) => Math.max(stage.device_seconds ?? 0, stage.host_seconds ?? 0);
  const total = stages.reduce((sum, stage) => sum + cost(stage), 0);
  fillRows("stages", "stage-row", stages, (part, stage) => {
    setText(part("b"), stage.name);
    setText(part(".bad"), stage.errors ? `errors: ${count(stage.errors)}` : "");
    setText(part(".file"), stage.file.split("/").pop());
    part(".file").title = stage.file;
    setText(part("code"), stage.version.slice(0, 8));
    setText(part(".host"), milliseconds(stage.host_seconds));
    setText(part(".device"), milliseconds(stage.device_seconds));
    part(".bar div").style.width = `${total ? (100 * cost(stage)) / total : 0}%`;
  });
}

function showSources(sources) {
  fillRows("sources", "source-row", sources, (part, source) => {
    setText(part("b"), source.name);
    setText(part("div"), source.connected ? "" : source.problem);
    if (source.connected) setBadge(part(".badge"), source.live ? "Live" : "File", "good");
    else setBadge(part(".badge"), "Down", "bad");
    setText(part(".rate"), source.frames_a_second.toFixed(1));
    setText(part(".frames"), count(source.frames));
    setText(part(".dropped"), count(source.dropped_frames));
    setText(part(".detections"), count(source.detections));
    setText(part(".reconnections"), count(source.reconnections));
  });
  byId("source").hidden = sources.length < 2;
  fillChildren(byId("source"), sources, () => new Option(), (option, source) => {
    setText(option, source.name);
    option.value = source.id;
  });
}

function showLosses(losses) {
  const real = losses.filter((loss) => loss.frames > 0);
  byId("losses").hidden = real.length === 0;
  fillRows("outputs", "output-row", real, (part, loss) => {
    setText(part("b"), loss.output);
    setText(part(".bad"), count(loss.frames));
  });
}

function showStatus(status) {
  document.title = `${status.last_failure ? "⚠ " : ""}${status.pipeline} · kernhost`;
  setText(byId("pipeline"), status.pipeline);
  const version = status.version && `version ${status.version.slice(0, 8)}`;
  const facts = [status.device, version, `up ${duration(status.age_seconds)}`];
  setText(byId("about"), facts.filter(Boolean).join(" · "));
  if (status.running) setBadge(byId("state"), "Running", "good");
  else setBadge(byId("state"), status.worker_restarts ? "Restarting" : "Starting", "");
  const rate = status.sources.reduce((sum, source) => sum + source.frames_a_second, 0);
  setText(byId("rate"), rate.toFixed(1));
  setText(byId("reloads"), count(status.reloads));
  setText(byId("failed-reloads"), count(status.failed_reloads));
  setText(byId("restarts"), count(status.worker_restarts));
  showFailure(status.last_failure);
  showStages(status.stages);
  showSources(status.sources);
  showLosses(status.lost_frames);
  byId("run").hidden = false;
  byId("run").classList.remove("stale");
}

// The token is kept for this tab only, and is never part of an address that is sent or stored.
function useToken(token) {
  sessionStorage.setItem("token", token.trim());
  byId("sign-in").hidden = true;
}

function takeTokenFromAddress() {
  const given = location.hash.match(/^#token=(.*)/);
  if (!given) return;
  history.replaceState(null, "", location.pathname);
  useToken(unescape(given[1]).replace(/[^!-~]/g, ""));
}

function askForToken(refused) {
  sessionStorage.removeItem("token");
  const hint = "It was set by KERNHOST_HTTP_TOKEN or --http-token-file.";
  setText(byId("token-hint"), refused ? `That token is wrong. ${hint}` : hint);
  setBadge(byId("state"), "Locked", "");
  byId("run").hidden = true;
  byId("sign-in").hidden = false;
  byId("token").focus();
}

async function ask(address) {
  const token = sessionStorage.getItem("token");
  const response = await fetch(address, {
    headers: token ? { Authorization: `Bearer ${token}` } : {},
    signal: AbortSignal.timeout(PATIENCE_MS),
  });
  if (response.status === 401 && token === sessionStorage.getItem("token")) askForToken(token);
  if (!response.ok) throw new Error(`${address}: status ${response.status}`);
  return response;
}

// Asking is what makes the worker draw and measure, so a hidden tab does not ask. One request at a
// time lets a slow link skip pictures rather than queue them.
async function repeat(interval, step, onFailure) {
  for (;;) {
    const pause = sleep(interval);
    try {
      if (!document.hidden && byId("sign-in").hidden) await step();
    } catch {
      onFailure();
      await sleep(RETRY_INTERVAL_MS);
    }
    await pause;
  }
}

async function updateStatus() {
  showStatus(await (await ask("status.json")).json());
}

function showSilence() {
  if (!byId("sign-in").hidden) return;
  setBadge(byId("state"), "No answer", "bad");
  byId("run").classList.add("stale");
}

let pictureNumber = 0;

function setPictureShown(shown) {
  byId("picture").hidden = !shown;
  byId("no-picture").hidden = shown;
}

async function updatePicture() {
  const source = byId("source").value;
  if (source === "") return;
  const response = await ask(`picture.jpg?source=${source}&after=${pictureNumber}`);
  if (response.status === 204) {
    pictureNumber = 0; // Another run may have taken the port, and numbers its pictures anew.
    return;
  }
  const bitmap = await createImageBitmap(await response.blob());
  if (source === byId("source").value) {
    pictureNumber = Number(response.headers.get("X-Picture-Number"));
    const canvas = byId("picture");
    canvas.width = bitmap.width;
    canvas.height = bitmap.height;
    canvas.getContext("2d").drawImage(bitmap, 0, 0);
    setPictureShown(true);
  }
  bitmap.close();
}

byId("source").addEventListener("change", () => {
  pictureNumber = 0;
  setPictureShown(false);
});
byId("sign-in").addEventListener("submit", (event) => {
  event.preventDefault();
  useToken(byId("token").value);
  byId("token").value = "";
});
addEventListener("hashchange", takeTokenFromAddress);

takeTokenFromAddress();
repeat(STATUS_INTERVAL_MS, updateStatus, showSilence);
repeat(PICTURE_INTERVAL_MS, updatePicture, () => (pictureNumber = 0));
