"""JSON logs, log files and their rotation."""

import json
import os
import shutil
import subprocess
from datetime import UTC, datetime
from pathlib import Path

import pytest

from running import ENDLESS, tagging

CONFIG = Path(__file__).parents[2] / "config"
FEW = ["--source", "scene:width=32,height=32", "--max-frames"]
JSON = ["--log-format", "json"]


def entries(text):
    found = [json.loads(line) for line in text.split("\n")[:-1]]
    assert all(list(each) == ["version", "time", "level", "origin", "message"] for each in found)
    return found


def said(text, **wanted):
    return [each["message"] for each in entries(text) if wanted.items() <= each.items()]


def counting(write, padding=0):
    return write("s.py", tagging("a", f"print('line', frame.index, '.' * {padding})"))


def numbers(text):
    return [int(line.split()[1]) for line in said(text, origin="output")]


def test_every_line_is_json_whoever_wrote_it(command, write, tmp_path):
    noise = r"""
        import subprocess, warnings
        print('a "quote", a \\ and an é')
        os.write(2, b"not UTF-8: \xff\n")
        ctypes.CDLL(None).puts(b"from C")
        subprocess.run(["echo", "from a child"])
        warnings.warn("careful")
        print("é" * 10000)
    """
    command("run", write("quiet.py", tagging("a")), *FEW, 2, "--out", "clip.mp4")
    write("s.py", tagging("a", "print('unfinished', end='')", top=noise))
    began = datetime.now(UTC).replace(microsecond=0)
    done = command("--verbose", "run", "s.py", "--source", "clip.mp4", "--out", "-", *JSON)

    output = said(done.stderr, origin="output", level="info")
    assert {'a "quote", a \\ and an é', "not UTF-8: \ufffd", "from a child"} <= set(output)
    assert "from C" in "".join(output)
    assert "unfinished" * 2 in "".join(output)
    assert any("careful" in line for line in output)
    assert "".join(line for line in output if line.startswith("é")) == "é" * 10000
    assert any(line.startswith("ffmpeg: ") for line in said(done.stderr, origin="worker"))
    assert "results: -" in said(done.stderr, origin="supervisor", level="info")
    for each in entries(done.stderr):
        assert began <= datetime.fromisoformat(each["time"]) <= datetime.now(UTC)
    assert len(done.records) == 2


def test_an_error_with_its_traceback_is_one_entry(command, write):
    write("s.py", tagging("a", "1 / 0"))
    done = command("run", "s.py", *FEW, 1, *JSON, status=1)
    (error,) = said(done.stderr, level="error")
    assert "\n" in error
    assert "ZeroDivisionError" in error


def test_wrong_input_is_json_too(command):
    (error,) = said(command("run", "absent.yaml", *JSON, status=2).stderr, level="error")
    assert "absent.yaml" in error


def test_a_crash_and_the_next_worker_reach_the_log(command, write):
    crash = "frame.index == 1 and not os.path.exists('x') and (open('x', 'w'), ctypes.string_at(0))"
    write("s.py", tagging("a", crash, top="print('loaded')"))
    log = said(command("run", "s.py", *FEW, 3, *JSON).stderr)
    marks = ["loaded", "Fatal Python error", "the worker process died"]
    seen = [mark for line in log for mark in marks if line.startswith(mark)]
    assert seen == [*marks, "loaded"]


def test_a_child_that_outlives_the_run_does_not_hold_it(command, write, tmp_path):
    os.mkfifo(tmp_path / "gate")
    write("s.py", tagging("a", top="import subprocess; subprocess.Popen(['cat', 'gate'])"))
    try:
        assert said(command("run", "s.py", *FEW, 1, *JSON).stderr)
    finally:
        (tmp_path / "gate").write_text("")


def test_a_file_is_appended_to_and_errors_reach_stderr_too(command, write, tmp_path):
    counting(write)
    assert command("run", "s.py", *FEW, 1, "--log-file", "logs/run.log").stderr == ""
    done = command("run", "absent.yaml", "--log-file", "logs/run.log", status=2)
    lines = [line.split(" ", 1) for line in (tmp_path / "logs/run.log").read_text().splitlines()]
    assert all(datetime.fromisoformat(time).tzinfo == UTC for time, _ in lines)
    assert "line 0 " in [text for _, text in lines]
    assert done.stderr == lines[-1][1] + "\n"
    assert done.stderr.startswith("kernhost: error: ")


def test_rotation_keeps_the_newest_lines_whole(command, write, tmp_path):
    counting(write, 100)
    for _ in range(2):
        command("run", "s.py", *FEW, 100, *JSON, "--log-file", "run.log?rotate=2kB&keep=3")
    files = sorted(tmp_path.glob("run-*.log"))
    assert len(files) == 3
    assert all(file.stat().st_size <= 2000 for file in files)
    kept = numbers("".join(file.read_text() for file in files))
    assert len(kept) > 10
    assert kept == list(range(100 - len(kept), 100))


def test_rotation_by_time(start, write, tmp_path):
    run = start(counting(write), *ENDLESS, *JSON, "--log-file", "run.log?rotate=100ms")
    run.wait(lambda: (tmp_path / "run-000004.log").exists(), "a fourth file")
    count = len(run.stop())
    files = sorted(tmp_path.glob("run-*.log"))
    assert numbers("".join(file.read_text() for file in files)) == list(range(count))


@pytest.mark.parametrize("mover", ["rename", "logrotate"])
def test_a_moved_file_is_made_again_and_no_line_is_lost(start, write, tmp_path, mover):
    log, moved = tmp_path / "gate/kernhost.log", tmp_path / "gate/kernhost.log.1"
    if mover == "logrotate" and not shutil.which("logrotate"):
        pytest.skip("logrotate is not installed")
    run = start(counting(write), *ENDLESS, *JSON, "--log-file", log)
    run.wait_for_frames()
    if mover == "rename":
        log.rename(moved)
    else:
        shipped = (CONFIG / "logrotate/kernhost").read_text()
        rules = shipped.replace("/var/log/kernhost", str(tmp_path)).replace("su kernhost", "#")
        subprocess.run(["logrotate", "-f", "-s", tmp_path / "s", write("r", rules)], check=True)
    run.wait(log.exists, "a new file")
    count = len(run.stop())
    assert numbers(moved.read_text() + log.read_text()) == list(range(count))


def test_a_full_disk_sends_the_log_to_stderr(command, write):
    done = command("run", counting(write), *FEW, 3, *JSON, "--log-file", "/dev/full", status=1)
    (warning,) = said(done.stderr, level="warning")
    (error,) = said(done.stderr, level="error")
    assert "/dev/full" in warning and "/dev/full" in error
    assert numbers(done.stderr) == [0, 1, 2]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--log-format", "xml"], "text or json"),
        (["--log-file", "."], "cannot be written"),
        (["--log-file", "a.log?keep=3"], "'keep' needs 'rotate'"),
        (["--log-file", "a.log?rotat=1MB"], "did you mean 'rotate'"),
    ],
)
def test_wrong_options(command, options, words):
    assert words in command("run", "detect", *FEW, 1, *options, status=2).stderr


def test_the_journal_gets_a_priority_on_every_line(kernhost_file, write, tmp_path):
    script = write("s.py", tagging("a", "1 / 0", top="print('hello')"))
    with (tmp_path / "journal").open("w") as journal:
        status = os.fstat(journal.fileno())
        env = os.environ | {"JOURNAL_STREAM": f"{status.st_dev}:{status.st_ino}"}
        arguments = [kernhost_file, "--device", "cpu", "run", script, *FEW, "1"]
        subprocess.run(arguments, stderr=journal, env=env, check=False)
    lines = (tmp_path / "journal").read_text().splitlines()
    assert "<6>hello" in lines
    error = lines[[line.startswith("<3>kernhost: error: ") for line in lines].index(True) :]
    assert len(error) > 1
    assert all(line.startswith("<3>") for line in error)
    # A shell that a service started inherits the variable, but has another stderr.
    assert b"<3>" not in subprocess.run(arguments, capture_output=True, env=env, check=False).stderr
