"""Made-up YOLO heads, and models that give them whatever the picture."""

import numpy as np
from onnx import TensorProto, helper, numpy_helper, save

import references

# Each letterboxes into 320x320 with an odd or fractional gap.
ODD_SHAPES = [(667, 1001), (355, 500), (500, 373), (1080, 1920)]


def blank(shape):
    return np.zeros(shape, np.uint8)


def transform_for(shape, width, height):
    return references.letterbox(blank((*shape, 3)), width, height)[1]


def to_picture(points, transform):
    """Pairs of x and y along the last axis."""
    pairs = np.reshape(points, (-1, 2))
    return ((pairs - transform[:, 2]) / transform.diagonal()).reshape(np.shape(points))


def anchors(seed, count, classes, extra, side=320, objects=12):
    """Rows of centre, size, class scores and `extra` normal values. Few rows score well."""
    random = np.random.default_rng(seed)
    rows = random.normal(0, 1, (count, 4 + classes + extra))
    rows[:, :4] = random.uniform([0, 0, 0.05, 0.05], [1, 1, 0.6, 0.6], (count, 4)) * side
    rows[:, 4 : 4 + classes] = random.uniform(0, 0.2, (count, classes))
    good = random.permutation(count)[:objects]
    rows[good, 4 + random.integers(0, classes, objects)] = random.uniform(0.3, 1, objects)
    return np.float32(rows)


def kept_anchors(rows, classes, **params):
    scores = rows[:, 4 : 4 + classes]
    case = references.corners(rows[:, :4]), scores.max(1), scores.argmax(1)
    return rows[references.nms(*case, **{"conf": 0.25, "iou": 0.45} | params)]


def end_to_end(kept, classes, centred=False):
    """The head that a model with suppression built in would give for those rows."""
    scores = kept[:, 4 : 4 + classes]
    boxes = kept[:, :4] if centred else references.corners(kept[:, :4])
    rows = np.column_stack([boxes, scores.max(1), scores.argmax(1), kept[:, 4 + classes :]])
    return np.pad(np.float32(rows), [(0, 300 - len(rows)), (0, 0)])


def save_model(path, nodes, picture_shape, outputs, constants, metadata):
    def tensor(name, shape):
        return helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)

    graph = helper.make_graph(
        nodes,
        "test",
        [tensor("images", picture_shape)],
        [tensor(name, shape) for name, shape in outputs.items()],
        [numpy_helper.from_array(values, name) for name, values in constants.items()],
    )
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
    helper.set_model_props(model, {key: str(value) for key, value in metadata.items()})
    save(model, path)
    return path


def constant_model(path, outputs, size=(320, 320), **metadata):
    """Its outputs are the arrays given, each with a batch axis of 1 in front."""
    nodes = [
        helper.make_node("ReduceMean", ["images"], ["mean"], keepdims=0),
        helper.make_node("Mul", ["mean", "zero"], ["nothing"]),
    ]
    shapes, constants = {}, {"zero": np.zeros(1, np.float32)}
    for number, values in enumerate(outputs):
        nodes.append(helper.make_node("Add", [f"values{number}", "nothing"], [f"output{number}"]))
        constants[f"values{number}"] = np.float32(values)[np.newaxis]
        shapes[f"output{number}"] = [1, *np.shape(values)]
    return save_model(path, nodes, [1, 3, *size[::-1]], shapes, constants, metadata)
