"""`kernhost bundle`: what goes into an app, and that it needs nothing else."""

import hashlib
import json
import os
import shutil

import numpy as np
import pytest

import kernhost as kh
from bundles import NO_COMPILERS, bare_root, execute, old_nvrtc, write_files, write_wheel
from references import CLIPS, SHAPES

SCENE = ["--source", "scene:frames=5", "--out", "-"]
PROJECT = {
    "pipeline.yaml": """
        version: 1
        requirements: [greeter-1.0-py3-none-any.whl]
        stages:
          - script: tint.py
            params: {amount: 3, table: data/table.npy}
          - script: letterbox
          - model: shapes.onnx
          - script: detect
    """,
    "tint.py": r'''
        from pathlib import Path

        import greeter
        import kernhost as kh
        import numpy as np
        from parts import words

        def setup(pixel_format: str, table: Path):
            source = r"""
            #include "kernels/step.cuh"
            __global__ void tint(unsigned char* first, int amount, int* said) {
                said[0] = first[0] = step(first[0], amount);
                said[1] = LETTERS;
            }
            """
            options = [f"-DLETTERS={len(pixel_format)}"]
            return kh.SourceModule(source, options=options), np.load(table)

        @kh.stage
        def tint(frame, table: Path, amount: int = 1):
            kernels, values = frame.setup
            said = frame.array("report.said", 2, "int32")
            kernels.tint(frame.planes[0], amount, said, threads=1)
            note = (Path(__file__).parent / "note.txt").read_text()
            frame.meta.update(words=words.WORDS, wheel=greeter.HELLO, note=note, table=values)
    ''',
    "parts/__init__.py": "",
    "parts/words.py": "WORDS = 'imported'",
    "kernels/step.cuh": "__device__ int step(int level, int amount) { return level / 2 + amount; }",
    "note.txt": "read on each frame",
    "secret.key": "no script mentions this",
}


def make_project(folder):
    write_files(folder, PROJECT)
    (folder / "data").mkdir()
    np.save(folder / "data/table.npy", [1, 2])
    shutil.copy(SHAPES, folder)
    write_wheel(folder, "greeter", "HELLO = 'from a wheel'")
    return folder


@pytest.fixture(scope="module")
def made(kernhost_file, tmp_path_factory):
    """A cpu app whose source folder is gone, and what `kernhost run` gave for that source."""
    folder = tmp_path_factory.mktemp("made")
    project = make_project(folder / "project")
    shutil.copy(CLIPS / "hevc.mp4", folder)
    (folder / "site").mkdir()
    (folder / "site/greeter.py").write_text("HELLO = 'from a wheel'")
    cpu = [kernhost_file, "--device", "cpu"]
    execute(*cpu, "bundle", "project/pipeline.yaml", "-o", "app", folder=folder, env=os.environ)
    run = [*cpu, "--site", "site", "run", project / "pipeline.yaml", *SCENE, "--source", "hevc.mp4"]
    records = execute(*run, folder=folder, env=os.environ).records
    shutil.rmtree(project)
    yield folder, records
    shutil.rmtree(folder)


@pytest.fixture
def app(made):
    folder, _ = made
    env = {"KERNHOST_CACHE": str(folder / "cache"), **NO_COMPILERS}
    return lambda *words, status=0: execute("./app", *words, folder=folder, status=status, env=env)


def by_source(records):
    return sorted(records, key=lambda each: (each["source"], each["frame"]))


def test_a_plain_user_runs_it_in_a_root_with_only_an_old_glibc(made, tmp_path):
    folder, expected = made
    root = tmp_path / "root"
    root.mkdir()
    for name in ("app", "hevc.mp4"):
        shutil.copy(folder / name, root)
    done = execute(*bare_root(root), "/app", *SCENE, "--source", "hevc.mp4")
    assert by_source(done.records) == by_source(expected)
    assert {each["meta"]["said"][1] for each in expected} == {len("rgb"), len("nv12")}
    assert all(each["detections"] for each in expected if each["source"].startswith("scene"))
    root.chmod(0o755)
    shutil.rmtree(root)


def test_it_takes_runs_options_and_draws_with_no_compiler(app, made):
    plain, changed = app(*SCENE), app("run", *SCENE, "--set", "tint.amount=9", "--out", "a.mp4")
    assert changed.records[0]["meta"]["said"][0] == plain.records[0]["meta"]["said"][0] + 6
    assert (made[0] / "a.mp4").stat().st_size > 1000
    assert "did you mean '--source'" in app("--sorce", "x", status=2).stderr


def test_info_lists_just_what_is_needed(app):
    info = json.loads(app("info", "--json").stdout)
    files = {each["path"]: each["sha256"] for each in info["files"]}
    assert files.keys() == PROJECT.keys() - {"secret.key"} | {"data/table.npy", "shapes.onnx"}
    assert files["shapes.onnx"] == hashlib.sha256(SHAPES.read_bytes()).hexdigest()
    assert info["packages"] == [{"name": "greeter", "version": "1.0", "licence": "MIT"}]
    assert (info["device"], info["glibc"]) == ("cpu", "2.17")
    assert "LGPL" in app("info").stdout
    assert "GNU LESSER GENERAL PUBLIC LICENSE" in app("info", "--licences").stdout


def test_doctor_and_bench_work_with_no_compiler(app):
    assert "ok      vector addition" in app("doctor").stdout
    report = json.loads(app("bench", "--source", "scene:", "--max-frames", 5, "--json").stdout)
    assert [each["name"] for each in report["stages"]] == ["tint", "letterbox", "model", "detect"]


def test_the_same_inputs_give_the_same_bytes_anywhere(made, command, tmp_path):
    project = make_project(tmp_path / "another place")
    env = {"KERNHOST_CACHE": str(tmp_path / "cache"), "TZ": "Asia/Tokyo"}
    command("bundle", project / "pipeline.yaml", "-o", "again", env=env)
    assert (tmp_path / "again").read_bytes() == (made[0] / "app").read_bytes()
    shutil.rmtree(tmp_path / "cache")


def test_keys_in_capitals_are_followed_to_their_files(command, write, tmp_path):
    model = shutil.copy(SHAPES, tmp_path / "net.onnx")
    stages = "[{Script: letterbox}, {MODEL: net.onnx}, {Script: detect}]"
    write("p.yaml", f"Version: 1\nStages: {stages}")
    expected = command("run", "p.yaml", *SCENE).records
    command("bundle", "p.yaml", "-o", "app")
    os.unlink(model)
    assert execute("./app", *SCENE, folder=tmp_path).records == expected
    assert all(each["detections"] for each in expected)


def test_on_a_gpu_it_needs_no_nvrtc(gpu, command, tmp_path):
    own = f"--arch=sm_{kh.device().architecture}"
    command("bundle", "track", "-o", "app", own, env={"KERNHOST_DEVICE": "cuda"})
    expected = command("--device", "cuda", "run", "track", *SCENE).records
    env = {"KERNHOST_CACHE": str(tmp_path / "cache"), **NO_COMPILERS}
    assert execute("./app", *SCENE, folder=tmp_path, env=env).records == expected
    assert all(each["detections"] for each in expected)


LAUNCHES = """
    import kernhost as kh
    kernels = kh.SourceModule("__global__ void touch(unsigned char* first) { *first = 1; }")
    @kh.stage
    def touch(frame):
        kernels.touch(frame.planes[0], threads=1)
"""


def test_each_gpu_gets_the_best_code_that_it_can_load(command, write, tmp_path, stand_in_gpu):
    write("touch.py", LAUNCHES)
    env = {"KERNHOST_DEVICE": "cuda", "KERNHOST_NVRTC": old_nvrtc("12.6")}
    command("bundle", "touch.py", "-o", "app", "--arch", "sm_75", "--arch", "90", env=env)

    def run_on(*gpu, status=0):
        stand_in_gpu.log.unlink(missing_ok=True)
        env = stand_in_gpu.env(*gpu) | NO_COMPILERS
        done = execute("./app", *SCENE, folder=tmp_path, env=env, status=status)
        return done.stderr if status else set(stand_in_gpu.calls("load"))

    assert run_on(90, 12020) == {("cubin", "90")}
    assert run_on(120, 13000) == {("ptx", "75")}
    assert "not for sm_70 with a driver for CUDA 12.6" in run_on(70, 12060, status=2)


def test_with_nvrtc_an_edited_kernel_compiles_on_the_box(command, write, tmp_path, stand_in_gpu):
    write("touch.py", LAUNCHES)
    env = {"KERNHOST_DEVICE": "cuda", "KERNHOST_NVRTC": old_nvrtc("12.6")}
    command("bundle", "touch.py", "-o", "app", "--arch", "90", "--with-nvrtc", env=env)
    write(
        "edits/touch.py",
        LAUNCHES.replace("kernels.touch", "kernels.poke").replace("d touch", "d poke"),
    )
    env = stand_in_gpu.env(53, 12060)  # Which no CUDA 13 on this machine could compile for.
    execute("./app", *SCENE, "--overlay", "edits", folder=tmp_path, env=env)
    assert {each[0] for each in stand_in_gpu.calls("launch")} == {"_Z4pokePh"}


def test_a_kernel_that_is_compiled_on_the_first_frame_is_found(command, write, tmp_path):
    write(
        "late.py",
        """
        import kernhost as kh, numpy as np
        from pycuda import gpuarray
        @kh.stage
        def late(frame):
            frame.meta["twice"] = (gpuarray.to_gpu(np.float32([1, 2])) * 2).get()
        """,
    )
    command("bundle", "late.py", "-o", "app")
    done = execute("./app", *SCENE, folder=tmp_path, env=NO_COMPILERS)
    assert done.records[0]["meta"] == {"twice": [2, 4]}


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["gone.yaml", "-o", "app"], "gone.yaml"),
        (["detect"], "--output is required"),
        (["detect", "-o", "no/app"], "not a folder that you can write"),
        (["detect", "-o", "notes.txt"], "is not an app to replace"),
        (["detect", "-o", "app", "--include", "gone"], "no such file"),
        (["detect", "-o", "app", "--arch", "sm_87"], "is for a GPU"),
        (["detect", "-o", "app", "--target", "jetson-orion"], "did you mean 'jetson-orin'"),
        (["detect", "-o", "app", "--target", "jetson-nano", "--jetpack", "6"], "has JetPack 4.6"),
        (["broken.py", "-o", "app"], "broken.py:2"),
    ],
)
def test_wrong_input_is_explained_and_writes_nothing(command, write, tmp_path, words, message):
    write("notes.txt", "mine")
    write("broken.py", LAUNCHES.replace("= 1;", "= ;"))
    assert message in command("bundle", *words, status=2).stderr
    assert {each.name for each in tmp_path.iterdir()} == {"notes.txt", "broken.py"}
    assert (tmp_path / "notes.txt").read_text() == "mine"
