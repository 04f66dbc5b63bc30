"""A command that cannot write says so and fails, and none replaces a file that is not its own."""

import os
import resource
import signal
import subprocess

import pytest

from running import tagging
from servers import free_port

SCENE = "--source=scene:width=32,height=32,frames=300"


@pytest.fixture
def attempt(kernhost_file, write, tmp_path):
    """Gives the status and stderr, after `prepare` has run in the new process."""
    write("s.py", tagging("a"))

    def attempt(prepare, *words, env=None):
        done = subprocess.run(
            [kernhost_file, "--device=cpu", *words],
            cwd=tmp_path,
            env=os.environ | (env or {}),
            preexec_fn=prepare,
            capture_output=True,
            text=True,
            timeout=300,
        )
        return done.returncode, done.stderr

    return attempt


def file_limit(size):
    return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


@pytest.mark.parametrize(
    ("size", "words", "file"),
    [
        (4000, ["run", "s.py", SCENE, "--out=a.jsonl"], "a.jsonl"),
        (4000, ["run", "copy.yaml", SCENE, "--out=a.mp4"], "a.mp4"),
        (100, ["run", "s.py", SCENE, "--log-file=a.log"], "a.log"),
        (4000, ["run", "s.py", SCENE, "--out=mqtt://127.0.0.1:1/t?spool=kept&wait=0s"], "kept/"),
        (4000, ["bench", "s.py", SCENE, "--max-frames=50", "--trace=a.json"], "a.json"),
        (4_000_000, ["bundle", "s.py", "-o", "app"], "app"),
        (10, ["init", "new"], "new/"),
    ],
    ids=["records", "video", "log", "spool", "trace", "bundle", "init"],
)
def test_a_file_past_ulimit_is_named(attempt, write, tmp_path, size, words, file):
    write("copy.yaml", "{stages: [], draw: false}")
    words = [word.replace(":1/", f":{free_port()}/") for word in words]
    status, stderr = attempt(file_limit(size), *words)
    errors = [line for line in stderr.splitlines() if "error: " in line]
    assert status == 1, stderr
    assert file in errors[0] and "File too large" in errors[0], stderr
    assert "new worker" not in stderr
    assert not list(tmp_path.rglob(".partial-*"))


def test_unpacking_past_ulimit_is_explained(attempt, tmp_path):
    env = {"KERNHOST_CACHE": str(tmp_path / "cache")}
    status, stderr = attempt(file_limit(4000), "--version", env=env)
    assert (status, "File too large; start it once with no `ulimit -f`" in stderr) == (2, True)


def test_a_version_that_cannot_be_saved_fails_no_run(attempt, write, tmp_path):
    write("big.py", tagging("a", top=f"# {tmp_path} {'-' * 9000}"))
    assert attempt(file_limit(4000), "run", "big.py", SCENE, "--out=-")[0] == 0


def test_a_scripts_child_process_gets_the_usual_signal(command, write):
    write("s.py", tagging("a", "frame.meta['end'] = os.system('kill -XFSZ $$') & 127"))
    (record,) = command("run", "s.py", "--source=scene:frames=1", "--out=-").records
    assert record["meta"]["end"] == signal.SIGXFSZ


def full_stdout():
    os.dup2(os.open("/dev/full", os.O_WRONLY), 1)


@pytest.mark.parametrize("prepare", [full_stdout, lambda: os.close(1)], ids=["full", "closed"])
@pytest.mark.parametrize("words", [["--version"], ["devices"], ["run", "s.py", SCENE, "--out=-"]])
def test_a_stdout_that_takes_nothing_is_a_failure(attempt, prepare, words):
    status, stderr = attempt(prepare, *words)
    assert (status, "error: standard output: " in stderr) == (1, True), stderr


def test_a_reader_that_has_gone_is_a_quiet_failure(attempt):
    def broken_stdout():
        reader, writer = os.pipe()
        os.close(reader)
        os.dup2(writer, 1)

    assert attempt(broken_stdout, "--quiet", "devices") == (1, "")


@pytest.mark.parametrize(
    "words",
    [
        ["bench", "s.py", SCENE, "--trace"],
        ["doctor", "--self-test", "-o"],
        ["bundle", "s.py", "-o"],
    ],
)
def test_a_file_of_somebody_elses_is_kept(command, write, words):
    write("s.py", tagging("a"))
    text = "\x7fELF, a library of my own" if "bundle" in words else '{"labels": []}'
    mine = write("mine.json", text)
    assert "mine.json: exists already" in command(*words, "mine.json", status=2).stderr
    assert mine.read_text() == text


def test_an_earlier_trace_is_replaced(command, write, tmp_path):
    write("s.py", tagging("a"))
    sizes = []
    for frames in (3, 30):
        command("bench", "s.py", SCENE, "--max-frames", frames, "--trace", "t.json")
        sizes.append((tmp_path / "t.json").read_text().count('"name": "read"'))
    assert sizes[1] > sizes[0] > 0
