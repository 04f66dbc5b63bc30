"""One request to stop is one request, however many signals carry it."""

import contextlib
import fcntl
import os
import pty
import signal
import subprocess
import termios
import time
from pathlib import Path

import pytest

from servers import wait_until

# Its first frame lasts until the test lets it end.
HELD = """
    import os, time
    import kernhost as kh

    @kh.stage
    def held(frame):
        with open("worker", "w") as file:
            file.write(str(os.getpid()))
        while not os.path.exists("go"):
            time.sleep(0.01)
"""


class Held:
    def __init__(self, kernhost_file, folder):
        self.folder = folder
        self.keyboard, terminal = pty.openpty()
        words = ["held.py", "--source=scene:width=32,height=32", "--loop", "--hang-timeout=0"]
        self.process = subprocess.Popen(
            [kernhost_file, "--device=cpu", "run", *words, "--out=out.jsonl"],
            cwd=folder,
            stdin=terminal,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
        )
        os.close(terminal)
        note = folder / "worker"
        self.worker = int(wait_until(lambda: note.exists() and note.read_text(), "a frame", 120))

    def send(self, how):
        """Waits until the signal has been taken, since the system merges those that are pending."""
        if how == "ctrl-c":
            os.write(self.keyboard, b"\x03")
            os.read(self.keyboard, 2)  # Its echo, which follows the signal.
        elif how == "group":
            os.killpg(self.process.pid, signal.SIGTERM)
        else:
            self.process.send_signal(how)
        status = Path(f"/proc/{self.process.pid}/status")
        while f"ShdPnd:\t{0:016}" not in status.read_text():
            os.sched_yield()

    def end(self):
        (self.folder / "go").touch()
        stderr = self.process.communicate(timeout=120)[1]
        return self.process.returncode, stderr


@pytest.fixture
def held(kernhost_file, write, tmp_path):
    write("held.py", HELD)
    run = Held(kernhost_file, tmp_path)
    yield run
    with contextlib.suppress(ProcessLookupError):
        os.killpg(run.process.pid, signal.SIGKILL)
    run.process.wait()
    os.close(run.keyboard)


@pytest.mark.parametrize(
    "signals",
    [
        [signal.SIGTERM, "group"],
        [signal.SIGINT, signal.SIGINT],
        ["ctrl-c", signal.SIGINT, signal.SIGTERM],
    ],
    ids=["timeout", "timeout -s INT", "wrappers that pass on Ctrl-C"],
)
def test_a_repeat_of_one_request_loses_nothing(held, tmp_path, signals):
    for each in signals:
        held.send(each)
    status, stderr = held.end()
    assert (status, "stopped on request" in stderr) == (0, True), stderr
    assert '"frame":0' in (tmp_path / "out.jsonl").read_text()


@pytest.mark.parametrize(("how", "pause"), [("ctrl-c", 0), (signal.SIGTERM, 1)])
def test_a_second_request_kills_the_worker(held, how, pause):
    held.send(how)
    time.sleep(pause)
    held.send(how)
    assert held.process.wait(120) == 1
    assert "Killed" in held.end()[1]
