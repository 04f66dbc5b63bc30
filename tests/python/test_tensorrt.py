"""The host's side of TensorRT, through the adapter's C interface. No real TensorRT runs here."""

import json
import os
import shutil
import struct
from pathlib import Path

import pytest
from onnx import TensorProto, helper, save

from references import ROOT
from stand_in_driver import FIXTURES, build_library

# It launches no kernel, since the stand-in driver runs none.
FEED = """
    import kernhost as kh, numpy as np
    @kh.stage
    def feed(frame, rows: int = 1):
        x = np.arange(4 * rows, dtype=np.float32).reshape(rows, 4) + frame.index
        frame["x"] = kh.to_device(x if rows > 1 else x[0])
"""
READ = """
    import kernhost as kh
    @kh.stage
    def read(frame):
        frame.meta.update(y=frame["y"].numpy().ravel(), labels=kh.model("model").labels)
"""
HEADERS = [Path(each) for each in os.environ.get("KERNHOST_TEST_TENSORRT", "").split(":") if each]


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    file = tmp_path_factory.mktemp("tensorrt") / "libnvinfer.so.10"
    build_library(FIXTURES / "tensorrt/stand_in.cpp", file, "-std=c++17", f"-I{ROOT}/host")
    for major in (8, 10, 11):
        shutil.copy(file, file.with_name(f"libnvonnxparser.so.{major}"))
    return file


def save_model(file, operator="Add"):
    x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, ["n", 4]) for name in "xy")
    model = helper.make_model(
        helper.make_graph([helper.make_node(operator, "xx", "y")], "", [x], [y])
    )
    helper.set_model_props(model, {"names": "{0: 'cat', 1: 'dog'}"})
    save(model, file)


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cache")
    yield folder
    shutil.rmtree(folder)


@pytest.fixture
def settings(library, stand_in_gpu, cache):
    shutil.rmtree(cache / "tensorrt", ignore_errors=True)
    return lambda architecture=87, release=100300: stand_in_gpu.env(architecture, 12060, True) | {
        "STAND_IN_TENSORRT": str(release),
        "KERNHOST_TENSORRT": str(library),
        "KERNHOST_TENSORRT_ADAPTER": str(library),
        "KERNHOST_CACHE": str(cache),
    }


@pytest.fixture
def infer(command, write, settings, tmp_path):
    write("feed.py", FEED)
    write("read.py", READ)
    save_model(tmp_path / "twice.onnx")

    def infer(*words, model="twice.onnx", more="", status=0, env=None, **machine):
        stages = f"[script: feed.py, {{model: {model}, name: model{more}}}, script: read.py]"
        write("pipeline.yaml", f"stages: {stages}")
        run = ["run", "pipeline.yaml", "--source", "scene:frames=3", "--out", "-", *words]
        return command(*run, env=settings(**machine) | (env or {}), status=status)

    return infer


def outputs(done):
    return [each["meta"]["y"] for each in done.records]


DOUBLED = [[2 * (frame + at) for at in range(4)] for frame in range(3)]


def test_onnx_is_built_once_for_each_model_gpu_release_and_precision(infer, stand_in_gpu, tmp_path):
    first = infer()
    assert outputs(first) == outputs(infer()) == DOUBLED
    assert first.records[0]["meta"]["labels"] == ["cat", "dog"]
    assert "runs on TensorRT 10.3.0" in first.stderr
    assert stand_in_gpu.calls("build") == [("4", "tf32")]

    infer(architecture=72)
    infer(release=8201)
    infer(more=", precision: fp16")
    save_model(tmp_path / "twice.onnx", "Sum")
    infer()
    assert [precision for _, precision in stand_in_gpu.calls("build")[1:]] == [
        "tf32",
        "tf32",
        "fp16",
        "tf32",
    ]


def test_a_damaged_engine_in_the_cache_is_built_again(infer, stand_in_gpu, cache):
    infer()
    (engine,) = cache.glob("tensorrt/*.engine")
    engine.write_bytes(b"\0" * 9)
    assert outputs(infer()) == DOUBLED
    assert len(stand_in_gpu.calls("build")) == 2


def test_more_rows_than_the_engine_takes_run_in_parts(infer, stand_in_gpu):
    assert outputs(infer("--set", "feed.rows=6"))[0] == list(range(0, 48, 2))
    assert stand_in_gpu.calls("enqueue")[-2:] == [("4",), ("2",)]


def test_engine_files_with_and_without_a_prefix(infer, stand_in_gpu, tmp_path):
    prefix = json.dumps({"names": {"0": "cat", "1": "dög"}, "stride": 32}).encode()
    (tmp_path / "plain.engine").write_bytes(b"100300 87 1")
    (tmp_path / "named.engine").write_bytes(
        struct.pack("<i", len(prefix)) + prefix + b"100300 87 1"
    )
    plain, named = infer(model="plain.engine"), infer(model="named.engine")
    assert outputs(plain) == outputs(named) == DOUBLED
    assert named.records[0]["meta"]["labels"] == ["cat", "dög"]
    assert stand_in_gpu.calls("build") == []


@pytest.mark.parametrize(
    ("plan", "cause"),
    [
        ("8502 87 1", "was built by another version of TensorRT. This is TensorRT 10.3.0"),
        ("100300 86 1", "was built for another GPU. This is TensorRT 10.3.0 on Stand-in (sm_87)"),
        ("nonsense", "or is no engine"),
    ],
)
def test_a_foreign_engine_is_explained(infer, write, plan, cause):
    write("other.engine", plan)
    assert cause in infer(model="other.engine", status=2).stderr


def test_what_is_missing_or_refused_is_explained(infer, write, tmp_path):
    write("a.engine", "100300 87 1")
    assert "Give the ONNX file" in infer("--device", "cpu", model="a.engine", status=2).stderr
    assert "8.2 to 11 are supported" in infer(release=7103, status=2).stderr
    no_adapter = {"KERNHOST_TENSORRT_ADAPTER": "", "KERNHOST_TENSORRT_HEADERS": str(tmp_path)}
    assert "has no NvInfer.h" in infer(env=no_adapter, status=2).stderr
    save_model(tmp_path / "odd.onnx", "Celu")
    assert "No importer for op: Celu" in infer(model="odd.onnx", status=2).stderr


@pytest.mark.parametrize("headers", HEADERS, ids=lambda folder: folder.name)
def test_the_adapter_compiles_on_first_use(command, settings, headers, cache):
    """KERNHOST_TEST_TENSORRT lists folders of NVIDIA's headers, each named as its release."""
    major, minor = map(int, headers.name.split("."))
    env = settings(release=major * (10_000 if major >= 10 else 1000) + minor * 100)
    env |= {"KERNHOST_TENSORRT_ADAPTER": "", "KERNHOST_TENSORRT_HEADERS": str(headers)}
    code = "import _kernhost; print(*_kernhost.LibrarySearch().tensorrt())"
    first, second = (command("python", "-c", code, env=env) for _ in range(2))
    assert f"{major}.{minor}.0 {cache}/tensorrt/adapter-{major}.{minor}-" in first.stdout
    assert ("compiling" in first.stderr, "compiling" in second.stderr) == (True, False)
