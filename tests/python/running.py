"""A `kernhost run` that goes on in the background while a test acts on it."""

import contextlib
import json
import os
import signal
import subprocess
import textwrap
from pathlib import Path

import pytest

from servers import server_program, wait_until

ENDLESS = ["--source", "scene:width=32,height=32", "--loop", "--realtime"]
# A live source, for a test that has the fixture `gstreamer`.
CAMERA = ["--source", "gst:videotestsrc is-live=true ! video/x-raw,width=32,height=32"]


def tagging(tag, body="pass", top=""):
    """A stage that writes `tag` into the record, and counts its frames in the state."""
    return (
        f"import ctypes, os, time\nimport kernhost as kh\n{textwrap.dedent(top)}\n"
        "@kh.stage\n"
        "def stage(frame, amount: int = 1):\n"
        "    frame.state['count'] = frame.state.get('count', 0) + 1\n"
        f"    frame.meta.update(tag={tag!r}, count=frame.state['count'], amount=amount)\n"
        f"    {body}\n"
    )


class Running:
    def __init__(self, arguments, folder, env, keeps_records=False):
        self.records_file = folder / "out.jsonl"
        if not keeps_records:
            self.records_file.unlink(missing_ok=True)
        self.log_file = folder / "log.txt"
        with self.log_file.open("w") as log:
            self.process = subprocess.Popen(
                [*map(str, arguments), "--out", self.records_file],
                cwd=folder,
                stderr=log,
                env=os.environ | env,
            )

    @property
    def log(self):
        return self.log_file.read_text()

    @property
    def records(self):
        text = self.records_file.read_text() if self.records_file.exists() else ""
        return [json.loads(line) for line in text.split("\n")[:-1]]

    @property
    def tags(self):
        """Those of `tagging` stages, in order and without repeats."""
        tags = [each["meta"]["tag"] for each in self.records if "tag" in each["meta"]]
        return [tag for at, tag in enumerate(tags) if at == 0 or tags[at - 1] != tag]

    @property
    def workers(self):
        found = []
        for stat in Path("/proc").glob("[0-9]*/stat"):
            with contextlib.suppress(OSError):
                state, parent = stat.read_text().rpartition(")")[2].split()[:2]
                if int(parent) == self.process.pid and state != "Z":
                    found.append(int(stat.parent.name))
        return found

    def wait(self, condition, what):
        def checked():
            has_ended = self.process.poll() is not None
            value = condition()
            assert value or not has_ended, self.log
            return value

        try:
            return wait_until(checked, what, seconds=120)
        except AssertionError as error:
            raise AssertionError(f"{error}\n{self.log}") from None

    def wait_for_meta(self, **wanted):
        """Until the latest record has these values."""
        self.wait(
            lambda: wanted.items() <= (self.records or [{"meta": {}}])[-1]["meta"].items(), wanted
        )

    def wait_for_log(self, words, count=1):
        self.wait(lambda: self.log.count(words) >= count, words)

    def wait_for_frames(self, count=3):
        """Until that many more have records."""
        goal = len(self.records) + count
        self.wait(lambda: len(self.records) >= goal, "more frames")

    def stop(self, status=0):
        """Ends it as Ctrl-C does, and checks that every frame has one record, in order."""
        self.process.send_signal(signal.SIGINT)
        assert self.process.wait(120) == status, self.log
        records = self.records
        for source in {each["source"] for each in records}:
            numbers = [each["frame"] for each in records if each["source"] == source]
            assert numbers == list(range(len(numbers)))
        return records


@pytest.fixture(scope="session")
def gstreamer_registry(tmp_path_factory):
    return tmp_path_factory.mktemp("gstreamer") / "registry"


@pytest.fixture
def gstreamer(monkeypatch, gstreamer_registry):
    """Lets runs use `gst:` sources."""
    libraries = server_program("gst-launch-1.0").parents[1] / "lib"
    monkeypatch.setenv("KERNHOST_GSTREAMER", str(libraries))
    monkeypatch.setenv("GST_REGISTRY", str(gstreamer_registry))


@pytest.fixture
def start(kernhost_file, tmp_path):
    """Starts `kernhost run` in tmp_path, on the cpu device unless told otherwise."""
    started = []

    def start(*arguments, device="cpu", env=None, keeps_records=False):
        command = [kernhost_file, "--device", device, "run", *arguments]
        started.append(Running(command, tmp_path, env or {}, keeps_records))
        return started[-1]

    yield start
    for each in started:
        each.process.kill()
        each.process.wait()
