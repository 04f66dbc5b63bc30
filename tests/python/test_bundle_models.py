"""Models that are compiled with no GPU present, by `bundle` and `check`; what an app leaves out."""

import json
import shutil

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from bundles import execute, write_files
from references import CLIPS

FILES = {
    "p.yaml": "stages: [script: feed.py, model: m.onnx]\ndraw: false",
    "feed.py": """
        import kernhost as kh
        @kh.stage
        def feed(frame):
            frame.array("x", (8, 4, 4), "float32")
    """,
}
ONE_FRAME = ["--source", CLIPS / "hevc.mp4", "--max-frames", 1, "--out", "-"]
FOR_A_GPU = {"KERNHOST_DEVICE": "cuda", "KERNHOST_NVRTC": ""}


def write_project(folder, last="Relu", side=4):
    """The model is a convolution, with its weights in a file of their own, and then `last`."""
    weights = np.random.default_rng(0).normal(size=(8, 8, 1, 1)).astype(np.float32)
    nodes = [helper.make_node("Conv", "xw", "c"), helper.make_node(last, "c", "y", name="last")]
    x = helper.make_tensor_value_info("x", TensorProto.FLOAT, [1, 8, side, side])
    y = helper.make_tensor_value_info("y", TensorProto.FLOAT, None)
    graph = helper.make_graph(nodes, "test", [x], [y], [numpy_helper.from_array(weights, "w")])
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
    write_files(folder, FILES)
    outside = {"save_as_external_data": True, "location": "w" * 130, "size_threshold": 0}
    onnx.save(onnx.shape_inference.infer_shapes(model), folder / "m.onnx", **outside)


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    folder = tmp_path_factory.mktemp("box")
    yield {"KERNHOST_CACHE": str(folder)}
    shutil.rmtree(folder)


@pytest.fixture
def app(tmp_path, cache):
    """Runs it on a box whose NVRTC, if it has one, is out of reach."""
    (tmp_path / "libnvrtc.so").write_text("not a library")
    box = cache | {"KERNHOST_NVRTC": str(tmp_path / "libnvrtc.so")}
    return lambda *words, status=0, env=None: execute(
        "./app", *words, folder=tmp_path, status=status, env=box | (env or {})
    )


def info(app):
    return json.loads(app("info", "--json").stdout)


def test_an_app_for_one_gpu_has_its_plans_and_neither_optional_part(
    command, app, tmp_path, stand_in_gpu
):
    write_project(tmp_path)
    command("bundle", "p.yaml", "-o", "app", "--arch", "sm_89", env=FOR_A_GPU)
    facts = info(app)
    assert facts["left_out"] == ["nvrtc", "onnxruntime"]
    assert "w" * 130 in [each["path"] for each in facts["files"]]
    made = [(each["model"], each["target"], each["plans"]) for each in facts["plans"]]
    assert made == [("m.onnx", "sm_89", 2), ("m.onnx", "compute_89", 2)]
    assert "===== nvrtc/" not in app("info", "--licences").stdout

    # The stand-in computes nothing, so a plan gets as far as failing its check.
    for architecture, code in [(89, "cubin"), (120, "ptx")]:
        stand_in_gpu.log.unlink(missing_ok=True)
        app("check", env=stand_in_gpu.env(architecture), status=2)
        assert set(stand_in_gpu.calls("load")) == {(code, "89")}
        assert any("3run" in name for name, *_ in stand_in_gpu.calls("launch"))

    on_another_gpu = app("check", env=stand_in_gpu.env(75), status=2).stderr
    assert "--with-cpu-runtime" in on_another_gpu
    assert "--with-cpu-runtime" in app("--device", "cpu", "check", status=2).stderr


def test_an_app_with_no_compiler_says_how_to_bundle_for_another_gpu(
    command, app, tmp_path, stand_in_gpu
):
    write_project(tmp_path)
    (tmp_path / "p.yaml").write_text(FILES["p.yaml"] + "\nbatching: {size: 1}")
    words = ["bundle", "p.yaml", "-o", "app", "--arch", "sm_89"]
    command(*words, env=FOR_A_GPU | {"KERNHOST_DEVICE": "auto"})
    facts = info(app)
    assert (facts["left_out"], facts["plans"][0]["plans"]) == (["nvrtc"], 1)
    message = app("check", env=stand_in_gpu.env(75), status=2).stderr
    assert "without NVRTC. Bundle it again with --arch sm_75" in message
    assert len(app("--device", "cpu", *ONE_FRAME).records) == 1


def test_a_model_with_free_sizes_keeps_both_parts(command, tmp_path, cache, stand_in_gpu):
    write_project(tmp_path, side="side")
    log = command("bundle", "p.yaml", "-o", "app", "--arch", "sm_89", env=FOR_A_GPU).stderr
    assert "m.onnx is left to be compiled on the box" in log
    env = cache | stand_in_gpu.env(61, 12000)  # Which no CUDA 13 could compile for.
    code = "import kernhost as kh; kh.SourceModule('__global__ void edited() {}')"
    execute("./app", "python", "-c", code, folder=tmp_path, env=env)
    assert ("cubin", "61") in stand_in_gpu.calls("load")
    assert (
        json.loads(execute("./app", "info", "--json", folder=tmp_path, env=env).stdout)["left_out"]
        == []
    )


def test_a_refused_model_is_bundled_with_a_warning(command, tmp_path):
    write_project(tmp_path, last="Det")
    log = command("bundle", "p.yaml", "-o", "app", "--arch", "sm_89", env=FOR_A_GPU).stderr
    assert log.count("cannot run this model: Det 'last'") == 1
    assert "--with-gpu-runtime" in log


@pytest.mark.parametrize(
    ("words", "device", "message"),
    [
        (["--without-cpu-runtime"], "cpu", "the cpu device needs it to run m.onnx"),
        (["--without-cpu-runtime"], "cuda", "naming the GPU with --arch"),
        (["--with-nvrtc", "--without-nvrtc"], "cuda", "do not go together"),
    ],
)
def test_an_app_that_could_not_run_is_not_made(command, tmp_path, words, device, message):
    write_project(tmp_path)
    env = {"KERNHOST_DEVICE": device}
    assert message in command("bundle", "p.yaml", "-o", "app", *words, env=env, status=2).stderr


def test_check_compiles_a_model_for_an_absent_gpu_or_says_why_not(command, tmp_path):
    words = ["check", "p.yaml", "--arch", "sm_87"]
    write_project(tmp_path / "good")
    log = command("check", "good/p.yaml", "--arch", "sm_87").stderr
    assert "m.onnx compiles for the built-in engine on sm_87" in log
    write_project(tmp_path, last="Det")
    assert "warning: " in command(*words).stderr
    assert "Det 'last'" in command(*words, env={"KERNHOST_INFERENCE": "builtin"}, status=2).stderr
    assert "Det" not in command(*words, env={"KERNHOST_INFERENCE": "tensorrt"}).stderr
