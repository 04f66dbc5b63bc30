"""`run`, `check` and `init`, as a user meets them."""

import contextlib
import json
import os
import pty
import shutil
import signal
import subprocess
from pathlib import Path

import cv2
import pytest

from references import ROOT
from servers import wait_until

SCENE = "scene:frames=5,width=64,height=48"
STAGE = "import kernhost as kh\n\n@kh.stage\ndef stage(frame, amount: int = 1):\n    {}\n"


def lines_of(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def test_options_replace_the_files_lists_and_params(command, write, tmp_path):
    write("deep/s.py", STAGE.format("frame.meta['amount'] = amount"))
    write("deep/p.yaml", f"""
        version: 1
        sources: [{{uri: "{SCENE}", params: {{s: {{amount: 2}}}}}}]
        stages: [script: s.py]
        outputs: [own.jsonl]
    """)  # fmt: skip
    command("run", "deep/p.yaml", "--set", "s.amount=7", "--max-frames", "3")
    assert [each["meta"] for each in lines_of(tmp_path / "deep/own.jsonl")] == [{"amount": 7}] * 3
    sources = ["--source", "scene:seed=1", "--source", "scene:seed=2", "--max-frames", "2"]
    records = command("run", *sources, "--out", "-", "deep/p.yaml", "--device", "cpu").records
    assert sorted((each["source"][-1], each["frame"]) for each in records) == [
        ("1", 0), ("1", 1), ("2", 0), ("2", 1)
    ]  # fmt: skip
    assert len(lines_of(tmp_path / "deep/own.jsonl")) == 3


def test_a_loop_goes_on_counting(command):
    options = ["--source", SCENE, "--loop", "--realtime", "--max-frames", "12", "--out", "-"]
    records = command("run", "detect", *options).records
    assert [each["frame"] for each in records] == list(range(12))
    assert [each["time"] for each in records] == pytest.approx([n / 25 for n in range(12)])
    assert records[7]["detections"] == records[2]["detections"] != records[3]["detections"]


def test_auto_says_what_it_chose_and_cuda_never_falls_back(command):
    assert "using " in command("--device=auto", "run", "detect", "--source", SCENE).stderr
    no_gpu = {"CUDA_VISIBLE_DEVICES": ""}
    finished = command("--device=cuda", "run", "detect", "--source", SCENE, status=2, env=no_gpu)
    assert "the cuda device cannot be used" in finished.stderr


def test_a_gpu_without_its_inference_runtime_gets_the_install_command(gpu, command, tmp_path):
    (tmp_path / "libonnxruntime.so").touch()
    cpu_only = {"KERNHOST_ONNXRUNTIME": str(tmp_path), "KERNHOST_INFERENCE": "onnxruntime"}
    finished = command("--device=cuda", "run", "detect", "--source", SCENE, status=2, env=cpu_only)
    assert "pip install" in finished.stderr


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "p.yaml: the pipeline file is empty"),
        ("stages: [\n", "p.yaml:2: this is not valid YAML"),
        ("version: 2\nfuture: 1", "p.yaml:1: this kernhost reads version 1, not version 2"),
        ("stagse: []", "p.yaml:1: a pipeline has no key 'stagse'; did you mean 'stages'"),
        ("stages: []\nstages: []", "p.yaml:2: 'stages' is given twice"),
        ("stages:\n  - letterbox", "p.yaml:2: a stage must be a mapping"),
        ("stages:\n  - script: leterbox", "p.yaml:2: no script named 'leterbox' is shipped; did"),
        ("stages:\n  - script: gone.py", "p.yaml:2: the script gone.py does not exist"),
        ("stages:\n  - script: nms\n  - script: nms", "p.yaml:3: two stages are named 'nms'"),
        (
            "stages:\n  - script: nms\n    every: 2",
            "p.yaml:2: 'every' and 'when' belong to a group",
        ),
        ("stages:\n  - every: 0\n    stages: []", "p.yaml:2: 'every' must be 1 or more"),
        (
            "stages:\n  - script: nms\n    params:\n      cnof: 1",
            "p.yaml:4: the stage 'nms' has no",
        ),
        ("stages:\n  - model:", "p.yaml:2: the model 'model' has no file"),
        ("stages:\n  - when: moving\n    stages: []", "p.yaml:2: when: no earlier stage made"),
        ("stages: &loop [stages: *loop]", "nests deeper than"),
    ],
)
def test_a_wrong_pipeline_file_gets_its_line(command, write, text, words):
    write("p.yaml", text)
    assert words in command("run", "p.yaml", "--source", SCENE, status=2).stderr


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("x = 1\ndef broken(:\n", "s.py:2: SyntaxError"),
        ("x = 1\nimport not_there\n", "s.py:2: ModuleNotFoundError: No module named 'not_there'"),
        ("x = 1\n\0", "s.py:2: holds a zero byte"),
        ("x = 1\n", "s.py: no function is marked as the stage"),
        ("import sys\nsys.exit(3)\n", "s.py:2: SystemExit"),
        ('import kernhost as kh\nkh.SourceModule("""\n\nint x = y;""")\n', "s.py:4"),
        (STAGE.format("pass") + "def setup(amuont): pass\n", "s.py:6: setup() asks for 'amuont'"),
        (STAGE.format("pass").replace(" = 1", ""), "needs the param 'amount'"),
    ],
)
@pytest.mark.parametrize("verb", [["run", "--source", SCENE], ["check"]], ids=["run", "check"])
def test_a_wrong_script_gets_its_line(command, write, verb, text, words):
    write("s.py", text)
    assert words in command(*verb, "s.py", status=2).stderr


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["run", "detcet"], "did you mean 'detect'"),
        (["rnu"], "did you mean 'run'"),
        (["run"], "PIPELINE is required"),
        (["run", "detect", "--sorce", "x"], "did you mean '--source'"),
        (["run", "detect", "--source", "gone.mp4"], "gone.mp4"),
        (["run", "detect", "--source", "junk.onnx"], "junk.onnx"),
        (["run", "detect", "--model", "gone.onnx"], "gone.onnx: there is no such model file"),
        (["run", "detect", "--model", "junk.onnx"], "junk.onnx: is not an ONNX model"),
        (["run", "detect", "--model", "best.pt"], "yolo export"),
        (["run", "detect", "--model", "modle=x"], "did you mean 'model'"),
        (["run", "detect", "--set", "conf=1"], "STAGE.PARAM=VALUE"),
        (["run", "detect", "--set", "detect.conf=high"], "--set detect.conf=high: the param"),
        (["run", "detect", "--out", "x.avi"], "x.avi: an output is a .jsonl"),
        (["run", "detect", "--out", "junk.onnx/x.jsonl"], "cannot be written"),
        (["run", "detect", "--max-frames", "0"], "1 or more"),
        (["run", "detect", "--device", "gpu"], "'gpu' is not a device"),
        (["run", "detect", "--site", "nowhere"], "nowhere: there is no such folder"),
    ],
)
def test_wrong_usage_is_explained_and_harms_no_output(command, write, arguments, words):
    write("junk.onnx", "junk")
    write("best.pt", "junk")
    earlier = write("kept.jsonl", "earlier results")
    stderr = command(*arguments, "--source", SCENE, "--out", earlier, status=2).stderr
    assert words in stderr
    assert "std::" not in stderr
    assert earlier.read_text() == "earlier results"


def test_an_exception_keeps_the_earlier_records_and_starts_in_the_users_file(run, write):
    write("s.py", STAGE.format("frame.array('a', 2)[frame.index]"))
    finished = run("s.py", "--source", SCENE, status=1)
    assert [each["frame"] for each in finished.records] == [0, 1, 2]
    assert finished.records[2]["error"]["action"] == "stop"
    assert f"the stage 's' failed on frame 2 of {SCENE}" in finished.stderr
    assert "s.py:5: IndexError: index 2 is outside" in finished.stderr
    frames = [line for line in finished.stderr.splitlines() if line.startswith("  File ")]
    assert len(frames) == 1
    assert 's.py", line 5, in stage' in frames[0]


def test_files_that_a_script_leaves_open_are_whole_at_the_end(run, write, tmp_path):
    body = "log.write('x'); frame.state.setdefault('own', open('own.txt', 'a')).write('y')"
    write("s.py", "log = open('log.txt', 'w')\n" + STAGE.format(body))
    run("s.py", "--source", SCENE)
    assert (tmp_path / "log.txt").read_text() == "x" * 5
    assert (tmp_path / "own.txt").read_text() == "y" * 5


def test_standard_output_by_its_path_while_the_log_goes_to_a_file(kernhost_file, tmp_path):
    words = "--device cpu run detect --source scene:frames=2 --out /dev/stdout".split()
    with (tmp_path / "log").open("w") as log:
        records = subprocess.check_output([kernhost_file, *words], stderr=log, timeout=600)
    assert len(records.splitlines()) == 2


def test_a_site_with_a_colon_is_refused_by_name(command, tmp_path):
    (tmp_path / "a:b").mkdir()
    assert "cannot have ':'" in command("--site", "a:b", "check", "detect", status=2).stderr


def test_a_full_disk_is_reported(command):
    finished = command("run", "detect", "--source", "scene:", "--out", "/dev/full", status=1)
    assert "/dev/full: cannot be written: No space left" in finished.stderr


@pytest.fixture
def endless(kernhost_file, device, tmp_path):
    """A run that has written some records, in a process group of its own, as a shell makes."""
    options = ["--source", "scene:", "--loop", "--out", "out.jsonl", "--out", "out.mp4"]
    process = subprocess.Popen(
        [kernhost_file, "--device", device, "run", "detect", *options],
        cwd=tmp_path,
        start_new_session=True,
    )
    records = tmp_path / "out.jsonl"
    try:
        wait_until(lambda: records.exists() and records.read_text().count("\n") > 30, "records")
        yield process
    finally:
        process.kill()
        process.wait()


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_ctrl_c_leaves_whole_files(endless, tmp_path, stop):
    os.killpg(endless.pid, stop)
    assert endless.wait(60) == 0
    records = lines_of(tmp_path / "out.jsonl")
    assert [each["frame"] for each in records] == list(range(len(records)))
    video = cv2.VideoCapture(tmp_path / "out.mp4")
    assert sum(1 for _ in iter(video.grab, False)) == len(records)


def test_a_killed_run_leaves_a_video_that_lacks_only_its_end(endless, tmp_path):
    records = tmp_path / "out.jsonl"
    wait_until(lambda: records.read_text().count("\n") > 100, "four seconds of video", 120)
    os.killpg(endless.pid, signal.SIGKILL)
    endless.wait()
    video = cv2.VideoCapture(tmp_path / "out.mp4")
    played = sum(1 for _ in iter(video.grab, False))
    assert played > len(lines_of(records)) - 1.5 * video.get(cv2.CAP_PROP_FPS) > 0


def test_no_worker_outlives_its_supervisor(endless):
    def workers():
        found = []
        for stat in Path("/proc").glob("[0-9]*/stat"):
            with contextlib.suppress(OSError):
                state, _, group = stat.read_text().rpartition(")")[2].split()[:3]
                found += [stat] if int(group) == endless.pid and state != "Z" else []
        return found

    assert len(workers()) == 2
    endless.kill()
    wait_until(lambda: not workers(), "the worker to end")


def test_a_terminal_gets_a_bar_and_a_pipe_only_the_summary(kernhost_file, command):
    arguments = ["--device", "cpu", "run", "detect", "--source", SCENE]
    ours, theirs = pty.openpty()
    subprocess.run([kernhost_file, *arguments], stderr=theirs, check=True)
    assert b"/5 frames" in os.read(ours, 1 << 16)
    os.close(ours)
    os.close(theirs)
    stderr = command(*arguments).stderr
    assert "5 frames and " in stderr
    assert "/5 frames" not in stderr


def test_init_writes_a_project_that_runs_and_passes_its_test(command, tmp_path):
    command("init", ".")
    command("check", "pipeline.yaml")
    command("run", "pipeline.yaml")
    assert len(lines_of(tmp_path / "out.jsonl")) == 50
    assert "1 passed" in command("python", "-m", "pytest", env={"KERNHOST_SITE": ""}).stdout

    edited = (tmp_path / "brighten.py").read_text().replace("level + amount", "level - amount")
    (tmp_path / "brighten.py").write_text(edited)
    assert "1 failed" in command("python", "-m", "pytest", status=1).stdout
    assert "exists already" in command("init", ".", status=2).stderr
    assert (tmp_path / "brighten.py").read_text() == edited


@pytest.fixture
def nvrtc():
    """The toolchain's, which knows every Jetson; elsewhere whichever the machine has."""
    toolchain = os.environ.get("KERNHOST_TOOLCHAIN")
    return {"KERNHOST_NVRTC": f"{toolchain}/lib"} if toolchain else {}


@pytest.mark.parametrize("arch", ["sm_53", "sm_87", "sm_90"])
def test_shipped_kernels_compile_with_real_nvrtc_as_cpp14(command, write, nvrtc, arch, tmp_path):
    if arch == "sm_53" and not nvrtc:
        pytest.skip("the toolchain's NVRTC is needed for sm_53")
    scripts = sorted((ROOT / "scripts").glob("*.py"))
    shutil.copytree(ROOT / "scripts", tmp_path, dirs_exist_ok=True)
    for script in scripts:
        write(script.name, script.read_text().replace("kh.SourceModule(", "as_cpp14("))
    write("dialect.py", """
        import builtins, kernhost as kh

        def as_cpp14(source, options=(), **more):
            print("compiled", source.read_text().count("__global__"))
            return kh.SourceModule(source, options=[*options, "-std=c++14"], **more)

        builtins.as_cpp14 = as_cpp14

        @kh.stage
        def dialect(frame): pass
    """)  # fmt: skip
    names = ", ".join(script.stem for script in scripts)
    write("every.py", f"import {names}\n" + STAGE.format("pass"))
    write("p.yaml", "stages: [script: dialect.py, script: every.py]")
    finished = command("check", "p.yaml", "--arch", arch, env=nvrtc)
    compiled = sum(int(line.split()[1]) for line in finished.stdout.splitlines())
    files = [*scripts, *(ROOT / "scripts/kernels").glob("*.cu")]
    assert compiled == sum(file.read_text().count("__global__") for file in files)
    assert "Warning" not in finished.stderr


def test_check_with_an_architecture_uses_the_gpus_compiler(command, write, nvrtc):
    kernel = '__global__ void f() { asm("membar.gl;"); }'
    write("s.py", STAGE.format("pass") + f"kh.SourceModule('{kernel}')\n")
    assert "compiles for sm_87" in command("check", "s.py", "--arch", "sm_87", env=nvrtc).stderr
    assert "s.py:6" in command("check", "s.py", status=2).stderr


@pytest.mark.parametrize(("given", "used"), [({}, 20), ({"OPENBLAS_THREAD_TIMEOUT": "26"}, 26)])
def test_numpys_idle_threads_soon_sleep_unless_told_otherwise(command, write, given, used):
    write(
        "s.py",
        """
        import ctypes
        from numpy._core import _multiarray_umath
        import kernhost as kh

        @kh.stage
        def ask(frame):
            blas = ctypes.CDLL(_multiarray_umath.__file__)
            frame.meta["timeout"] = blas.openblas_thread_timeout()
        """,
    )
    done = command("run", "s.py", "--source", "scene:frames=1", "--out", "-", env=given)
    assert [record["meta"] for record in done.records] == [{"timeout": used}]
