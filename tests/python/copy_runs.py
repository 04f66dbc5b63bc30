"""Runs of a pipeline with no stages, for tests of the outputs alone."""

import json
import os
import signal
import subprocess
from pathlib import Path

import pytest

CLIP = Path(__file__).parents[1] / "fixtures/media/h264_bt601_limited.mp4"


def scene(frames, options="width=64,height=48"):
    return f"scene:frames={frames},{options}"


def records_in(file):
    return [json.loads(line) for line in file.read_text().split("\n")[:-1]] if file.exists() else []


def arguments_for(write, sources, outputs):
    pipeline = write("copy.yaml", json.dumps({"version": 1, "stages": [], "draw": False}))
    pairs = [("--source", each) for each in sources] + [("--out", each) for each in outputs]
    return ["run", pipeline, *(word for pair in pairs for word in pair)]


@pytest.fixture
def copy_to(command, write):
    """Runs one source, or a list, to its end."""

    def copy_to(sources, *outputs, options=(), **checks):
        sources = sources if isinstance(sources, list) else [sources]
        return command(*arguments_for(write, sources, outputs), *options, **checks)

    return copy_to


class Background(subprocess.Popen):
    log_file = None

    @property
    def log(self):
        return self.log_file.read_text()

    def stop(self):
        self.terminate()
        assert self.wait(60) == 0, self.log


@pytest.fixture
def launch(kernhost_file, write, tmp_path):
    """Starts a run in the background, and kills it after the test."""
    runs = []

    def launch(sources, *outputs, options=(), env=None, **streams):
        log_file = tmp_path / f"run-{len(runs)}.log"
        with log_file.open("w") as log:
            run = Background(
                [kernhost_file, *arguments_for(write, sources, outputs), *options],
                cwd=tmp_path,
                env=os.environ | {"KERNHOST_DEVICE": "cpu"} | (env or {}),
                stderr=log,
                **streams,
            )
        run.log_file = log_file
        runs.append(run)
        return run

    yield launch
    for run in runs:
        run.send_signal(signal.SIGKILL)
        run.communicate()
