"""Operators that move elements about, and arithmetic on shapes."""

import numpy as np
from onnx import numpy_helper

from .building import Net

END = np.iinfo(np.int64).max


def positions(net, size, *shape):
    """Positions along an axis, from either end, that are known only when the model runs."""
    return net.Mod(net.input(1, *shape, dtype=np.int64), 2 * size) - size


def test_views(check):
    net = Net(seed=1)
    x = net.input(1, 4, 6, 5)
    net.output(
        net.Identity(x),
        net.Transpose(x.reshape(0, -1, 3, 2)),
        net.Flatten(x.transpose(0, 3, 1, 2), axis=2),
        net.Squeeze(net.Unsqueeze(x.slice(2, -2, -1), [-1, 1]), [3]),
        net.Slice(x, [-1, 1], [-END, END], [3, -2], [-2, 3]),
        net.Expand(x.slice(1, 1, 2), [2, 1, 3, 1, 1]),
        net.Tile(x, [1, 2, 1, 3]),
        net.Concat(*reversed(net.Split(x, axis=-1, num_outputs=3, outputs=3)), axis=-1),
        net.Concat(x.slice(1, 2, 2), x, net.normal(1, 1, 6, 5), axis=1),
        net.DepthToSpace(x, blocksize=2, mode="CRD"),
        net.SpaceToDepth(x.slice(3, 0, 4), blocksize=2),
    )
    check(net, tolerance=0)


def test_random_chains_of_views(check, sweep):
    net = Net(seed=2)

    def transposed(x):
        return x.transpose(*net.random.permutation(len(x.shape)).tolist())

    def reshaped(x):
        return x.reshape(*net.random.permutation(x.shape).tolist())

    def sliced(x):
        axis = int(np.argmax(x.shape))
        return x.slice(axis, *net.pick((1, END, 1), (0, -1, 2), (-1, -END, -1), (END, 0, -2)))

    def joined(x):
        return net.Concat(x, net.Neg(x), axis=net.between(0, len(x.shape) - 1))

    def padded(x):
        return net.Pad(x, [net.between(0, 1) for _ in 2 * x.shape], 7.0)

    for _ in sweep(3):
        x = net.input(1, *(net.between(3, 7) for _ in range(net.between(2, 4))))
        for _ in range(5):
            x = net.pick(transposed, reshaped, sliced, joined, padded)(x)
        net.output(x)
    check(net, tolerance=0, frames=3)


def test_padding_and_triangles(check):
    net = Net(seed=3)
    x = net.input(1, 2, 5, 6)
    net.output(
        net.Pad(x, [0, 1, -1, 2, 0, 0, 3, -2], 1.5),
        net.Pad(x, [2, 1, 0, 3], None, [2, 3], mode="reflect"),
        net.Pad(x, [0, 0, 2, 1, 0, 0, 0, 3], mode="edge"),
        net.Concat(net.Trilu(x, 1), net.Trilu(x, -2, upper=0), axis=0),
    )
    check(net, tolerance=0)


def test_gathering(check):
    net = Net(seed=4)
    x = net.input(1, 4, 6, 5)
    pairs = net.Concat(positions(net, 4, 7, 1), positions(net, 6, 7, 1), axis=2)
    net.output(
        net.Gather(x, -1, axis=2),
        net.Gather(x, [[4, 0], [-2, 4]], axis=3),
        net.Gather(x, positions(net, 6, 3), axis=2),
        net.Gather(net.normal(9, 3), positions(net, 9, 5).cast(np.int32)),
        net.GatherElements(x, positions(net, 6, 3, 8, 5), axis=2),
        net.GatherND(net.Squeeze(x, [0]), pairs),
        net.GatherND(x, pairs, batch_dims=1),
        net.ScatterND(x, [[0, 3], [0, 1]], net.input(1, 2, 6, 5).reshape(2, 6, 5)),
    )
    check(net, tolerance=0, frames=3)


def test_arithmetic_on_shapes(check_exact):
    """An export that was not simplified computes its anchors and its sizes like this."""
    net = Net(seed=5)
    x = net.input(1, 6, 4, 5)
    shape = net.Shape(x)
    channels, height, width = (net.Gather(shape, axis) for axis in (1, 2, 3))
    one = net.Constant(value=numpy_helper.from_array(np.int64([1])))
    columns = net.Range(0.0, width.cast(np.float32), 1.0) + 0.5
    filled = net.ConstantOfShape(
        net.Shape(x, start=2), value=numpy_helper.from_array(np.float32([8]))
    )
    flat = net.Concat(one, net.Unsqueeze(channels / 2, [0]), [-1], axis=0)
    net.output(
        net.Reshape(x * filled + columns, flat),
        net.Slice(x, [0], net.Unsqueeze((height + 1) / 2, [0]), [2]),
        net.Expand(columns, net.Where(net.Equal(flat, -1), one, flat)),
        shape * net.Size(x),
    )
    check_exact(net, frames=3)


def test_the_attributes_of_older_operator_sets(check_exact):
    net = Net(seed=6, opset=11)
    x = net.input(1, 6, 4, 5)
    left, right = net.Split(x, axis=1, split=[2, 4], outputs=2)
    nothing = np.float32([])
    net.output(
        net.Squeeze(net.Unsqueeze(left, axes=[2]), axes=[0]),
        net.ReduceSum(right, axes=[1], keepdims=0),
        net.ReduceMax(right, axes=[-1]),
        # Before set 13, this takes all the axes from the given one on.
        net.Softmax(x, axis=2),
        net.Resize(x, nothing, nothing, [1, 6, 8, 10]),
    )
    check_exact(net)
