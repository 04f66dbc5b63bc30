"""Writes colours.onnx: it names the colour in the middle of a crop. Needs the onnx package."""

from pathlib import Path

import numpy as np
from onnx import TensorProto, helper, numpy_helper, save

COLOURS = {
    "red": (1, 0, 0),
    "yellow": (1, 1, 0),
    "green": (0, 1, 0),
    "cyan": (0, 1, 1),
    "blue": (0, 0, 1),
    "magenta": (1, 0, 1),
}
SIZE = 16

hues = np.array(list(COLOURS.values()), np.float32)
hues -= hues.mean(axis=1, keepdims=True)
middle = np.pad(np.full((4, 4), 1 / 16, np.float32), (SIZE - 4) // 2)
weights = np.einsum("kc,yx->cyxk", hues, middle).reshape(-1, len(COLOURS))
graph = helper.make_graph(
    [
        helper.make_node("Flatten", ["crops"], ["flat"]),
        helper.make_node("MatMul", ["flat", "weights"], ["logits"]),
    ],
    "colours",
    [helper.make_tensor_value_info("crops", TensorProto.FLOAT, ["batch", 3, SIZE, SIZE])],
    [helper.make_tensor_value_info("logits", TensorProto.FLOAT, ["batch", len(COLOURS)])],
    [numpy_helper.from_array(weights, "weights")],
)
model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
helper.set_model_props(model, {"names": repr(list(COLOURS))})
save(model, Path(__file__).with_name("colours.onnx"))
