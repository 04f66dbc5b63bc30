"""Small ONNX models, written as expressions, with seeded random weights and inputs.

    net = Net(seed=1)
    x = net.input(1, 13, 9, 7)
    net.output(net.Relu(conv(x, 24, size=3)) + 1)

Each output is a case of its own, so that many cases share one load of a model.
"""

import functools
from dataclasses import dataclass

import numpy as np
import onnx
from onnx import helper, numpy_helper, shape_inference


def type_code(dtype):
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


def _operator(name, swapped=False):
    def apply(tensor, other):
        if not isinstance(other, Tensor):
            other = np.asarray(other, tensor.dtype)
        return tensor.net.node(name, *((other, tensor) if swapped else (tensor, other)))

    return apply


@dataclass(frozen=True, eq=False)
class Tensor:
    net: "Net"
    name: str
    type: onnx.TypeProto
    # How it is made, for the message of a failure.
    recipe: str
    sources: tuple["Tensor", ...] = ()

    __array_ufunc__ = None  # So that `array + tensor` comes here, and not to NumPy.
    __add__, __radd__ = _operator("Add"), _operator("Add", swapped=True)
    __sub__, __rsub__ = _operator("Sub"), _operator("Sub", swapped=True)
    __mul__, __rmul__ = _operator("Mul"), _operator("Mul", swapped=True)
    __truediv__, __rtruediv__ = _operator("Div"), _operator("Div", swapped=True)
    __gt__, __lt__ = _operator("Greater"), _operator("Less")

    @property
    def shape(self):
        """A size that is free or unknown is None."""
        sizes = self.type.tensor_type.shape.dim
        return tuple(size.dim_value if size.HasField("dim_value") else None for size in sizes)

    @property
    def dtype(self):
        return helper.tensor_dtype_to_np_dtype(self.type.tensor_type.elem_type)

    def cast(self, dtype):
        return self.net.Cast(self, to=type_code(dtype))

    def reshape(self, *shape):
        return self.net.Reshape(self, shape)

    def transpose(self, *axes):
        return self.net.Transpose(self, perm=axes)

    def slice(self, axis, start, end, step=1):
        return self.net.Slice(self, [start], [end], [axis], [step])

    def split(self, axis, *sizes):
        return self.net.Split(self, sizes, axis=axis, outputs=len(sizes))

    def case(self):
        """Every step that leads to this tensor, one to a line."""
        lines = {}

        def visit(tensor):
            if tensor.name not in lines:
                for source in tensor.sources:
                    visit(source)
                lines[tensor.name] = (
                    f"  {tensor.name}: {tensor.dtype}{list(tensor.shape)} = {tensor.recipe}"
                )

        visit(self)
        return "\n".join(lines.values())


class Net:
    """A model in the making. `net.Conv(x, weights, strides=[2, 2])` adds a node of that type.

    An argument that is no Tensor becomes a constant: a NumPy value keeps its type, and Python's
    floats and integers become float32 and int64. None leaves an optional input out.
    """

    def __init__(self, seed=0, opset=18):
        self.seed, self.opset = seed, opset
        self.random = np.random.default_rng(seed)
        self.outputs = []
        self._inputs, self._nodes, self._constants = {}, [], {}
        self._count = 0

    def __getattr__(self, name):
        if not name[0].isupper():
            raise AttributeError(name)
        return functools.partial(self.node, name)

    def _tensor(self, type_, recipe, sources=(), name=None):
        return Tensor(self, name or self._new_name(), type_, recipe, tuple(sources))

    def _new_name(self):
        self._count += 1
        return f"t{self._count}"

    def between(self, low, high):
        """A random integer, which may be either end."""
        return int(self.random.integers(low, high + 1))

    def pick(self, *choices):
        return choices[self.random.integers(len(choices))]

    def normal(self, *shape, spread=1.0, dtype=np.float32):
        return np.asarray(self.random.normal(0, spread, shape), dtype)

    def input(self, *shape, dtype=np.float32, draw=None):
        """The first size is 1 or a name, like any other free size.

        `draw(random, shape)` makes its values. By default, floats follow the normal distribution
        and integers are small.
        """
        tensor = self._tensor(helper.make_tensor_type_proto(type_code(dtype), shape), "an input")
        self._inputs[tensor] = (shape, draw)
        return tensor

    def constant(self, values):
        if not isinstance(values, np.ndarray | np.generic):
            values = np.asarray(values)
            values = values.astype(np.float32 if values.dtype.kind == "f" else values.dtype)
        values = np.asarray(values)
        recipe = str(values.tolist()) if values.size <= 8 else "a constant"
        type_ = helper.make_tensor_type_proto(type_code(values.dtype), values.shape)
        tensor = self._tensor(type_, recipe)
        self._constants[tensor.name] = numpy_helper.from_array(values, tensor.name)
        return tensor

    def node(self, operator, *arguments, outputs=1, **attributes):
        arguments = [
            each if each is None or isinstance(each, Tensor) else self.constant(each)
            for each in arguments
        ]
        sources = [each for each in arguments if each is not None]
        given = [each.name if each else "" for each in arguments]
        made = [self._new_name() for _ in range(outputs)]
        self._nodes.append(
            helper.make_node(operator, given, made, f"{operator}_{made[0]}", **attributes)
        )
        typed_as = operator.removesuffix("OrEqual")  # ONNX infers no types for those two.
        types = shape_inference.infer_node_outputs(
            onnx.defs.get_schema(typed_as, self.opset),
            helper.make_node(typed_as, given, made, **attributes),
            {each.name: each.type for each in sources},
            {name: self._constants[name] for name in given if name in self._constants},
            opset_imports=[helper.make_opsetid("", self.opset)],
        )
        words = [*given, *(f"{key}={value}" for key, value in attributes.items())]
        recipe = f"{operator}({', '.join(words)})"
        tensors = [self._tensor(types[name], recipe, sources, name) for name in made]
        return tensors[0] if outputs == 1 else tensors

    def output(self, *tensors):
        self.outputs += tensors

    def feeds(self, frames=1, **free_sizes):
        """New values for each input, with a row for each frame."""
        feeds = {}
        for tensor, (declared, draw) in self._inputs.items():
            shape = (frames, *(free_sizes.get(size, size) for size in declared[1:]))
            if draw:
                values = draw(self.random, shape)
            elif tensor.dtype.kind == "f":
                values = self.random.normal(size=shape)
            else:
                low, high = {"b": (0, 2), "u": (0, 256), "i": (-50, 51)}[tensor.dtype.kind]
                values = self.random.integers(low, high, shape)
            feeds[tensor.name] = values.astype(tensor.dtype)
        return feeds

    def model(self):
        inputs, outputs = (
            [helper.make_value_info(each.name, each.type) for each in tensors]
            for tensors in (self._inputs, self.outputs)
        )
        graph = helper.make_graph(self._nodes, "test", inputs, outputs, self._constants.values())
        opsets = [helper.make_opsetid("", self.opset)]
        return helper.make_model(graph, ir_version=9, opset_imports=opsets)

    def save(self, path, **options):
        onnx.save(self.model(), path, **options)
        return path


def _pair(value):
    return [value, value] if isinstance(value, int) else list(value)


def conv(x, channels, size=1, stride=1, dilation=1, pads=None, group=1, bias=True):
    """A convolution that keeps the spread of its input. By default its padding keeps the size."""
    net, size, dilation = x.net, _pair(size), _pair(dilation)
    shape = (channels, x.shape[1] // group, *size)
    weights = net.normal(*shape, spread=np.prod(shape[1:]) ** -0.5, dtype=x.dtype)
    biases = [net.normal(channels, spread=0.5, dtype=x.dtype)] if bias else []
    if pads is None:
        pads = 2 * [apart * (taps // 2) for taps, apart in zip(size, dilation, strict=True)]
    window = {"kernel_shape": size, "strides": _pair(stride), "dilations": dilation, "pads": pads}
    return net.Conv(x, weights, *biases, group=group, **window)


def linear(x, width, bias=True):
    """A matrix product with constant weights, along the last axis."""
    net, depth = x.net, x.shape[-1]
    product = net.MatMul(x, net.normal(depth, width, spread=depth**-0.5, dtype=x.dtype))
    return product + net.normal(width, spread=0.5) if bias else product


def silu(x):
    return x * x.net.Sigmoid(x)


def gelu(x):
    return x * (x.net.Erf(x / 2**0.5) + 1) * 0.5


def block(x, channels, size=1, stride=1, **options):
    """A convolution and SiLU, the unit that YOLO is made of."""
    return silu(conv(x, channels, size, stride, **options))
