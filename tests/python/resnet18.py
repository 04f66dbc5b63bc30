"""A real classifier for the tests: timm's ResNet-18 (Apache-2.0), fetched and written as ONNX."""

import json
import os
import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from onnx import helper

from heads import save_model
from references import ROOT

demo = SimpleNamespace(**runpy.run_path(str(ROOT / "tools/demo.py")))
HUB = os.environ.get("HF_ENDPOINT", "https://huggingface.co")
WEIGHTS = demo.Asset(
    "models/resnet18.a1_in1k.safetensors",
    f"{HUB}/timm/resnet18.a1_in1k/resolve/main/model.safetensors",
    "80c49dee3da4822c009c5a7fe591e9223c5a2cfcf95a4067ca4dfb5a7b89c612",
    "Model: ResNet-18 from timm, Apache-2.0.",
)


def read_weights(data):
    """From the test data, the download cache or the publisher; else the test is skipped."""
    cache = Path(os.environ.get("KERNHOST_DEV_CACHE", Path.home() / ".cache/kernhost-dev"))
    try:
        content = demo.locate(WEIGHTS, data, cache / "downloads").read_bytes()
    except demo.FetchError as failure:
        pytest.skip(f"the test data has no {WEIGHTS.name}; {failure}")
    start = 8 + int.from_bytes(content[:8], "little")
    return {
        name: np.frombuffer(
            content, "<f4", np.prod(entry["shape"]), start + entry["data_offsets"][0]
        ).reshape(entry["shape"])
        for name, entry in json.loads(content[8:start]).items()
        if entry.get("dtype") == "F32"
    }


def write_model(path, data):
    weights, nodes = read_weights(data), []

    def node(kind, *inputs, **attributes):
        nodes.append(helper.make_node(kind, inputs, [f"value{len(nodes)}"], **attributes))
        return nodes[-1].output[0]

    def convolved(value, convolution, norm, stride=1):
        side = weights[f"{convolution}.weight"].shape[-1]
        window = {"kernel_shape": [side] * 2, "strides": [stride] * 2, "pads": [side // 2] * 4}
        value = node("Conv", value, f"{convolution}.weight", **window)
        parts = ("weight", "bias", "running_mean", "running_var")
        return node("BatchNormalization", value, *(f"{norm}.{part}" for part in parts))

    value = node("Relu", convolved("images", "conv1", "bn1", 2))
    value = node("MaxPool", value, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for block in (f"layer{layer}.{number}" for layer in (1, 2, 3, 4) for number in (0, 1)):
        shrinks = f"{block}.downsample.0.weight" in weights
        inner = node("Relu", convolved(value, f"{block}.conv1", f"{block}.bn1", 1 + shrinks))
        if shrinks:
            value = convolved(value, f"{block}.downsample.0", f"{block}.downsample.1", 2)
        value = node("Relu", node("Add", value, convolved(inner, f"{block}.conv2", f"{block}.bn2")))
    value = node("Flatten", node("GlobalAveragePool", value))
    nodes.append(helper.make_node("Gemm", [value, "fc.weight", "fc.bias"], ["logits"], transB=1))
    return save_model(path, nodes, ["n", 3, 224, 224], {"logits": ["n", 1000]}, weights, {})
