"""Runs live sources in the background, and tells which frame of the test clips a picture is."""

import signal
from datetime import datetime

import numpy as np
import pytest

from running import Running
from test_sources import FRAMES, KEEP_FRAMES, patch_error, patches

# Sources of different widths can then be told apart.
KEEP_BY_WIDTH = KEEP_FRAMES.replace("frame{frame.index}", "{frame.width}-{frame.index}")


def shown(frame, tolerance=2):
    """The place in its clip of a frame, which must have the colours that make_clips.py meant."""
    height, width, _ = frame.shape
    errors = [patch_error(frame, patches(index, width, height)) for index in range(FRAMES)]
    assert min(errors) <= tolerance
    return int(np.argmin(errors))


def captured(record):
    return datetime.fromisoformat(record["timestamp"]).timestamp()


def rises(values):
    return bool(np.all(np.diff(values) > 0))


class Watcher(Running):
    """A `kernhost run` that keeps each frame it sees."""

    def records_of(self, source):
        return [each for each in self.records if source in each["source"]]

    def frames(self):
        return [
            np.load(self.log_file.parent / "{width}-{frame}.npy".format(**each))
            for each in self.records
        ]

    def wait_for_more(self, count, source=""):
        wanted = len(self.records_of(source)) + count
        self.wait(lambda: len(self.records_of(source)) >= wanted, f"{count} more frames")

    def finish(self, status=0):
        assert self.process.wait(60) == status, self.log
        return self

    def stop(self):
        self.process.send_signal(signal.SIGTERM)
        return self.finish()


@pytest.fixture(name="watch")
def watch_fixture(kernhost_file, device, tmp_path):
    """Starts a Watcher on the given sources, with the debug log, and ends it after the test."""
    (tmp_path / "keep.py").write_text(KEEP_BY_WIDTH)
    watchers = []

    def watch(*sources, frames=None, env=None):
        arguments = [kernhost_file, "--device", device, "--verbose", "run", "keep.py"]
        arguments += [word for source in sources for word in ("--source", source)]
        arguments += ["--max-frames", str(frames)] if frames else []
        # A busy machine must not pass for a stalled camera.
        patient = {"KERNHOST_CAMERA_TIMEOUT": "30", "no_proxy": "*"}
        watchers.append(Watcher(arguments, tmp_path, patient | (env or {})))
        return watchers[-1]

    yield watch
    for watcher in watchers:
        watcher.process.kill()
        watcher.process.wait()
