"""A long run with all that happens in the field. It fails unless what the run holds stays flat.

usage: soak.py DEVICE MINUTES H264 JPEG [MODEL]      H264 is a bare stream.

Two files and two cameras are tracked into rotating videos, while the cameras hang up, a stage is
saved again and again, and viewers come, stall and go.
"""

import collections
import contextlib
import itertools
import json
import re
import socket
import statistics
import sys
import tempfile
import threading
import time
import urllib.request
from collections.abc import Callable, Iterator
from pathlib import Path

from camera import h264_camera, mjpeg_camera
from edited_stage import MISTAKES, save_stage
from measuring import ROOT, goal, gpu_megabytes, processes_of, running, show

PIPELINE = """
stages:
  - script: mark.py
  - every: {every}
    stages: [script: letterbox, model: "{model}", script: detect, script: track]
"""
SAVE_SECONDS, CAMERA_SECONDS, SAMPLE_SECONDS = 4, (17, 23), 2
# From the run's second quarter to its last.
ALLOWED_SHARE = {"host MB": 0.05, "GPU MB": 0.05}
ALLOWED_COUNT = {"threads": 2, "descriptors": 4}


def holdings(supervisor: int, device: str) -> dict[str, float]:
    processes = processes_of(supervisor)
    held = {
        "host MB": sum(int(each["VmRSS"].split()[0]) for each in processes) / 1024,
        "threads": sum(int(each["Threads"]) for each in processes),
        "descriptors": sum(len(list(Path(f"/proc/{p['Pid']}/fd").iterdir())) for p in processes),
    }
    return held | ({"GPU MB": gpu_megabytes(processes)} if device == "cuda" else {})


class Soak:
    def __init__(self, folder: Path, supervisor: int, device: str, port: int) -> None:
        self.folder, self.supervisor, self.device, self.port = folder, supervisor, device, port
        self.samples: list[dict[str, float]] = []
        self.answers = 0
        self._stalled: collections.deque[socket.socket] = collections.deque()
        self._opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def get(self, route: str) -> bytes:
        with self._opener.open(f"http://127.0.0.1:{self.port}{route}", timeout=60) as answer:
            return bytes(answer.read())

    def save(self, turn: int) -> None:
        if turn % 5 == 3:
            save_stage(self.folder, turn, *MISTAKES[turn // 5 % len(MISTAKES)])
        else:
            save_stage(self.folder, turn, f"if (tag < 0) *out = {turn % 7};")

    def view(self, turn: int) -> None:
        for route in ("/status.json", f"/picture.jpg?source={turn % 4}", "/metrics", "/healthz"):
            self.get(route)
            self.answers += 1
        self._stalled.append(socket.create_connection(("127.0.0.1", self.port)))
        self._stalled[-1].sendall(b"GET /picture.jpg?source=0 HTTP/1.1\r\n")
        if len(self._stalled) > 4:
            self._stalled.popleft().close()

    def sample(self, _: int) -> None:
        self.samples.append(holdings(self.supervisor, self.device))

    def total(self, metric: str) -> float:
        pattern = rf"^kernhost_{metric}_total\S* (\S+)$"
        return sum(map(float, re.findall(pattern, self.get("/metrics").decode(), re.M)))


@contextlib.contextmanager
def repeating(action: Callable[[int], None], seconds: float) -> Iterator[None]:
    ended = threading.Event()

    def repeat() -> None:
        for turn in itertools.count(1):
            if ended.wait(seconds):
                return
            action(turn)

    thread = threading.Thread(target=repeat)
    thread.start()
    try:
        yield
        if not thread.is_alive():
            raise SystemExit(f"{action.__name__} failed")
    finally:
        ended.set()
        thread.join()


def is_flat(samples: list[dict[str, float]]) -> bool:
    quarter, results = len(samples) // 4, []
    for name in samples[0]:
        values = [each[name] for each in samples]
        medians = [statistics.median(values[at * quarter :][:quarter]) for at in range(4)]
        print(f"  {name}, the median of each quarter:", *(f"{each:.0f}" for each in medians))
        allowed = ALLOWED_COUNT.get(name) or ALLOWED_SHARE[name] * medians[1]
        grown = medians[3] - medians[1]
        results.append(goal(f"growth (goal: {allowed:.0f} or less)", grown, grown <= allowed))
    return all(results)


def main(folder: Path, device: str, minutes: str, h264: str, jpeg: str, model: str = "") -> bool:
    model_file = Path(model or ROOT / "models/shapes.onnx").resolve()
    every = 1 if device == "cuda" else 15
    (folder / "p.yaml").write_text(PIPELINE.format(every=every, model=model_file))
    save_stage(folder, 0)
    sources = [
        h264,
        "scene:width=320,height=180",
        h264_camera(Path(h264).read_bytes(), CAMERA_SECONDS[0]),
        mjpeg_camera(Path(jpeg).read_bytes(), CAMERA_SECONDS[1]),
    ]
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    words = [str(folder / "p.yaml"), "--loop", "--realtime", "--http", str(port)]
    words += [*(f"--source={each}" for each in sources), f"--out={folder}/v.mp4?rotate=20s&keep=2"]
    frames: collections.Counter[str] = collections.Counter()
    with running(*words, device=device) as (supervisor, records):
        lines = itertools.chain([next(records)], records)
        soak, end = Soak(folder, supervisor, device, port), time.monotonic() + 60 * float(minutes)
        with (
            repeating(soak.save, SAVE_SECONDS),
            repeating(soak.view, 1),
            repeating(soak.sample, SAMPLE_SECONDS),
        ):
            for line in itertools.takewhile(lambda _: time.monotonic() < end, lines):
                record = json.loads(line)
                if record["frame"] != frames[record["source"]] or "error" in record:
                    raise SystemExit(f"a record is wrong or out of order: {record}")
                frames[record["source"]] += 1
        totals = {name: soak.total(name) for name in ("reloads", "failed_reloads")}
        totals |= {"reconnections": soak.total("source_reconnections"), "answers": soak.answers}
        restarts = soak.total("worker_restarts")
    show(f"records of {len(frames)} sources, in order", frames.total(), "")
    results = [goal(f"{name} (goal: some)", count, count > 0) for name, count in totals.items()]
    results.append(goal("worker restarts (goal: 0)", restarts, restarts == 0))
    return is_flat(soak.samples) and all(results) and len(frames) == len(sources)


if __name__ == "__main__":
    if len(sys.argv) not in (5, 6):
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(not main(Path(scratch), *sys.argv[1:]))
