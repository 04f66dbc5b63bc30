"""Real models on real pictures and video, against each upstream project's own results."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from references import ROOT

VIDEO = "one-by-one-person-detection"


@pytest.fixture
def compare(run, device, data, tmp_path):
    tools = [folder / "tools/compare-detections" for folder in (data.parent, ROOT)]
    tool = next((each for each in tools if each.exists()), None)
    if tool is None:
        pytest.skip("there is no tools/compare-detections beside the test data")

    def compare(model, source, expected, task="detect"):
        options = ["--model", data / f"models/{model}.onnx", "--source", data / source]
        finished = run(task, *options, "--out", "records.jsonl")
        assert ("runs on the built-in engine" in finished.stderr) == (device == "cuda")
        assert "stay in fp32" not in finished.stderr
        assert "warning" not in finished.stderr
        arguments = [data / f"expected/{expected}.json", tmp_path / "records.jsonl"]
        verdict = subprocess.run([sys.executable, tool, *arguments], capture_output=True, text=True)
        print(verdict.stdout, end="")
        assert verdict.returncode == 0, verdict.stdout + verdict.stderr
        return finished

    return compare


@pytest.mark.parametrize("model", ["yolox_nano", "yolov5n_fp16", "yolov8n_w8", "yolo26n_w8"])
def test_pictures(compare, model):
    assert len(compare(model, "images", model).records) == 16


@pytest.mark.parametrize(
    ("task", "model", "field"),
    [("segment", "yolov8n-seg_w8", "mask_rle"), ("pose", "yolo11n-pose_w8", "keypoints")],
)
def test_masks_and_keypoints(compare, task, model, field):
    records = compare(model, "images", model, task).records
    fields = {tuple(each) for record in records for each in record["detections"]}
    assert fields == {("class_id", "label", "score", "box", field)}


@pytest.mark.parametrize("model", ["yolox_nano", "yolov8n_w8"])
def test_video(compare, device, model):
    finished = compare(model, f"videos/{VIDEO}.mp4", f"{model}.{VIDEO}")
    assert len(finished.records) == 1394
    assert ("on NVDEC" in finished.stderr) == (device == "cuda")


def test_a_gpu_needs_only_its_driver(gpu, kernhost_file, data, tmp_path):
    words = ["--device", "cuda", "run", "detect", "--model", data / "models/yolov8n_w8.onnx"]
    words += ["--source", data / f"videos/{VIDEO}.mp4", "--out", "-", "--out", tmp_path / "out.mp4"]
    env = {"PATH": "/usr/bin:/bin", "KERNHOST_CACHE": str(tmp_path / "cache")}
    env |= {"LD_LIBRARY_PATH": os.environ.get("LD_LIBRARY_PATH", "")}  # A container's driver.
    with subprocess.Popen([kernhost_file, *words], stdout=subprocess.PIPE, env=env) as supervisor:
        assert "detections" in json.loads(supervisor.stdout.readline())
        tasks = Path(f"/proc/{supervisor.pid}/task")
        (worker,) = " ".join(each.read_text() for each in tasks.glob("*/children")).split()
        maps = Path(f"/proc/{worker}/maps").read_text()
        assert len(supervisor.stdout.readlines()) == 1393
    assert supervisor.returncode == 0
    nvidia = set(re.findall(r"/\S*/lib(?:cu|nv|npp)[^/\s]*", maps))
    drivers = {each for each in nvidia if re.search(r"/lib(cuda\.|nvcuvid\.|nvidia-)", each)}
    ours = {each for each in nvidia if each.startswith(f"{tmp_path}/cache/nvrtc/")}
    print(*sorted(nvidia), sep="\n")
    assert drivers
    assert ours
    assert nvidia == drivers | ours
