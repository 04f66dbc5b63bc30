"""Lets ONNX Runtime follow the engine's decisions, so that their outputs can be compared.

A slight difference in a score changes what TopK, ArgMax or suppression chooses, and every row
after it. So one copy of the model shows each tensor that a decision rests on. In a second copy
those tensors are inputs: it goes on from the engine's values, and shows what it computed itself.
"""

import copy

import onnx
from onnx import TensorProto, helper, shape_inference

# GatherND is here because it picks the boxes whose overlaps NonMaxSuppression then decides on.
DECIDING = {"TopK", "ArgMax", "Greater", "Less", "GatherND"}
OF_VARYING_SIZE = {"NonZero", "NonMaxSuppression"}


def deciding_tensors(model):
    """The float tensors of fixed size that follow from the picture and that a decision reads."""
    graph = shape_inference.infer_shapes(model).graph
    types = {each.name: each.type.tensor_type.elem_type for each in graph.value_info}
    from_picture, varying, found = {each.name for each in graph.input}, set(), []
    for node in graph.node:
        if node.op_type != "Shape" and from_picture.intersection(node.input):
            from_picture.update(node.output)
        if node.op_type in OF_VARYING_SIZE or varying.intersection(node.input):
            varying.update(node.output)
        if node.op_type in DECIDING:
            found.append(node.input[0])
    return [
        name
        for name in dict.fromkeys(found)
        if name in from_picture - varying and types.get(name) == TensorProto.FLOAT
    ]


def _show(model, source, name):
    """As a frame's array has no batch axis, the output gets a first axis that can be taken off."""
    model.graph.node.append(
        helper.make_node("Unsqueeze", [source, "first_axis"], [f"{name}.shown"])
    )
    model.graph.output.append(
        helper.make_tensor_value_info(f"{name}.shown", TensorProto.FLOAT, None)
    )


def _copy_of(model):
    model = copy.deepcopy(model)
    model.graph.initializer.append(helper.make_tensor("first_axis", TensorProto.INT64, [1], [0]))
    return model


def save_showing(model, names, path):
    """Writes the model with an output NAME.shown for each of these tensors."""
    model = _copy_of(model)
    for name in names:
        _show(model, name, name)
    onnx.save(model, path)
    return path


def save_following(model, given, path):
    """Writes the same model, which goes on from an input NAME.given after each of these arrays."""
    model = _copy_of(model)
    for node in model.graph.node:
        node.output[:] = [f"{name}.own" if name in given else name for name in node.output]
    for name, values in given.items():
        shape = [1, *values.shape]
        model.graph.input.append(
            helper.make_tensor_value_info(f"{name}.given", TensorProto.FLOAT, shape)
        )
        model.graph.node.insert(
            0, helper.make_node("Squeeze", [f"{name}.given", "first_axis"], [name])
        )
        _show(model, f"{name}.own", name)
    onnx.save(model, path)
    return path
