"""A password that is written out reaches no command line, message or file name."""

import os
from pathlib import Path

import pytest

from running import ENDLESS, tagging
from servers import LOOPBACK, free_port

SECRET = "Zq7Xw9"
# Prints the command line and the environment of this process and of those that started it.
LOOKS_UP = f"""
    import os
    from pathlib import Path
    import kernhost as kh

    seen, process = b"", os.getpid()
    while process != {os.getpid()}:
        folder = Path("/proc", str(process))
        seen += (folder / "cmdline").read_bytes() + (folder / "environ").read_bytes() + b"\\n"
        process = int((folder / "stat").read_text().rpartition(")")[2].split()[1])
    os.system(f"cat > {{os.environ['SEEN']}} << 'END'\\n{{seen!r}}\\nEND")

    @kh.stage
    def look(frame, url: str = "", password: str = ""):
        frame.meta["given"] = [url, password]
"""


def test_no_process_of_a_run_shows_one(start, write, tmp_path):
    write("s.py", tagging("a", "frame.meta['given'] = password").replace("1):", "1, password=''):"))
    address = f"admin:{SECRET}@{LOOPBACK}:{free_port()}"
    words = ["--source", f"rtsp://{address}/1?token={SECRET}", f"--set=s.password={SECRET} x"]
    run = start("s.py", *ENDLESS, *words, "--out", f"mqtt://{address}/t?wait=0s&spool=spool")
    run.wait_for_meta(given=f"{SECRET} x")
    for process in (run.process.pid, *run.workers):
        shown = Path(f"/proc/{process}/cmdline").read_text()
        assert f"rtsp://admin:******@{LOOPBACK}" in shown
        assert SECRET not in shown + Path(f"/proc/{process}/environ").read_text()
    assert SECRET not in run.log


def test_no_process_of_bench_shows_one(command, write, tmp_path):
    write("look.py", LOOKS_UP)
    words = ["--source=scene:", "--max-frames=3", "--set", f"look.url=http://me:{SECRET}@hub"]
    command("bench", "look.py", *words, env={"SEEN": str(tmp_path / "seen")})
    seen = (tmp_path / "seen").read_text()
    assert (seen.count("KERNHOST_DEVICE=cpu"), SECRET in seen) == (2, False)


def test_more_arguments_than_a_pipe_holds_reach_the_worker(command, write):
    write("s.py", tagging("a", "frame.meta['size'] = len(text)").replace("1):", "1, text=''):"))
    done = command(
        "run", "s.py", "--source=scene:frames=1", "--out=-", "--set", "s.text=" + "a" * 99999
    )
    assert done.records[0]["meta"]["size"] == 99999


@pytest.mark.parametrize(
    "words",
    [
        ["--source", "rtsp:/admin:Zq7Xw9@gate/1"],
        ["--source", "rtsp//admin:Zq7@Xw9@gate/1"],
        ["--source", "rtps://admin:Zq7/Xw9@gate/1"],
        ["--source", "admin:Zq7 Xw9@gate/1"],
        ["--source", "rtsp://admin:Zq7#Xw9@gate/1"],
        ["--source", "rtsp://admin:Zq7Xw9"],
        ["--source", "gts:rtspsrc user-pw=Zq7Xw9 ! fakesink"],
        ["--source", "rtsp://admin:Zq7", "Xw9@gate/1"],
        ["--sorce=rtsp://admin:Zq7Xw9@gate/1"],
        ["--password=Zq7Xw9"],
        ["admin:Zq7 Xw9@gate"],
        ["--max-frames", "rtsp://admin:Zq7Xw9@gate/1"],
        ["--model", "https://admin:Zq7Xw9@gate/a.onnx"],
        ["--source=scene:", "--out", "mqtt:/admin:Zq7Xw9@hub/t"],
        ["--source=scene:", "--out", "admin:Zq7Xw9@hub"],
        ["--source=scene:", "--set", "s.password=Zq7Xw9"],
        ["--source=scene:", "--set", "s.amount=rtsp://admin:Zq7Xw9@gate"],
    ],
    ids=lambda words: " ".join(words),
)
def test_a_mistake_on_the_command_line_is_refused_without_it(command, write, tmp_path, words):
    write("s.py", tagging("a"))
    stderr = command("--verbose", "run", "s.py", *words, "--max-frames=1", status=2).stderr
    assert "Zq7" not in stderr and "Xw9" not in stderr
    assert os.listdir(tmp_path) == ["s.py"]


@pytest.mark.parametrize(
    "source",
    [
        "rtsp:/admin:Zq7Xw9@gate/1",
        "rtsp://admin:Zq7 #Xw9@gate/1",
        "rtsp://admin:Zq7: Xw9@gate/1",
        "{uri: rtsp://admin:Zq7,Xw9@gate/1}",
        "{uri:rtsp://admin:Zq7Xw9@gate/1}",
    ],
)
def test_a_mistake_in_a_pipeline_file_is_refused_without_it(command, write, source):
    write("p.yaml", f"stages: []\nsources:\n  - {source}\n")
    stderr = command("run", "p.yaml", status=2).stderr
    assert "Zq7" not in stderr and "Xw9" not in stderr


def test_a_file_that_is_named_like_a_login_is_still_a_source(command, write, tmp_path):
    write("s.py", tagging("a"))
    (tmp_path / "cam:1@gate").write_bytes(b"YUV4MPEG2 W16 H16 F25:1 Cmono\nFRAME\n" + bytes(256))
    (record,) = command("run", "s.py", "--source", "cam:1@gate", "--out=-").records
    assert record["source"] == "cam:1@gate"
