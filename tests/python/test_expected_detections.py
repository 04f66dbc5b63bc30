"""Real models on real pictures and video, against each upstream project's own results."""

import subprocess
import sys

import pytest

from references import ROOT

VIDEO = "one-by-one-person-detection"


@pytest.fixture
def compare(run, data, tmp_path):
    tools = [folder / "tools/compare-detections" for folder in (data.parent, ROOT)]
    tool = next((each for each in tools if each.exists()), None)
    if tool is None:
        pytest.skip("there is no tools/compare-detections beside the test data")

    def compare(model, source, expected, task="detect"):
        options = ["--model", data / f"models/{model}.onnx", "--source", data / source]
        finished = run(task, *options, "--out", "records.jsonl")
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
