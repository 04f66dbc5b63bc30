"""Convolutions of every form, on awkward sizes that leave a remainder in each tile.

A case is a short chain, because what lies between two convolutions is stored otherwise than a
model's inputs and outputs are.
"""

import pytest

from .building import Net, block, conv, silu


def random_window(net, x):
    """The options of a convolution whose window fits the padded picture."""
    while True:
        size = [net.pick(1, 2, 3, 3, 5, 7) for _ in "yx"]
        dilation = [net.pick(1, 1, 1, 2, 3) for _ in "yx"]
        pads = [net.between(0, taps - 1) for taps in 2 * size]
        spans = [(taps - 1) * apart + 1 for taps, apart in zip(size, dilation, strict=True)]
        if all(spans[axis] <= x.shape[2 + axis] + sum(pads[axis::2]) for axis in (0, 1)):
            stride = [net.pick(1, 1, 2, 3) for _ in "yx"]
            return {"size": size, "stride": stride, "dilation": dilation, "pads": pads}


def test_dense_convolutions(check_dense, arch, precision):
    net = Net(seed=1)
    x = block(net.input(1, 3, 37, 27), 16, size=3, stride=2)
    x = x + block(x, 16, size=3)
    x = net.Relu(conv(x, 13, size=(2, 5), stride=(1, 2), dilation=(2, 1), pads=[0, 3, 2, 1]))
    net.output(conv(x, 43, bias=False))

    wide = block(net.input(1, 328, 3, 5), 200, size=3)
    net.output(conv(wide, 136))
    check_dense(net, precision, arch, frames=3)


@pytest.mark.parametrize("precision", [None, "tf32"], ids=["default", "tf32"])
def test_random_dense_convolutions(check_dense, sweep, arch, precision):
    net = Net(seed=int(arch[3:]))
    for _ in sweep(1):
        x = net.input(1, net.pick(1, 2, 5, 8, 19, 32), net.between(7, 30), net.between(7, 30))
        for _ in range(2):
            channels = net.pick(net.between(1, 70), 8 * net.between(1, 12))
            x = net.pick(silu, net.Relu, net.Tanh)(conv(x, channels, **random_window(net, x)))
        net.output(x)
    check_dense(net, precision, arch, frames=net.between(3, 5))


def test_the_first_layers_of_real_models(check_dense, arch):
    net = Net(seed=2)
    for inputs, channels, size, stride, pad in [
        (1, 8, 5, 1, 2),
        (2, 24, 6, 2, 2),
        (3, 64, 7, 2, 3),
    ]:
        net.output(block(net.input(1, inputs, 21, 18), channels, size, stride, pads=[pad] * 4))
    patches = conv(net.input(1, 3, 32, 48), 40, size=16, stride=16, pads=[0] * 4)
    net.output(patches)
    check_dense(net, None, arch)


@pytest.mark.parametrize("device", ["cuda"], indirect=True)
def test_layers_of_real_sizes(check_dense, arch, precision):
    net = Net(seed=3)
    for inputs, channels, side, size, stride in [
        (3, 48, 320, 3, 2),
        (64, 64, 80, 3, 1),
        (192, 384, 40, 3, 2),
        (576, 576, 20, 3, 1),
        (2048, 512, 7, 1, 1),
    ]:
        x = block(net.input(1, inputs, side, side), channels, size, stride)
        net.output(conv(x, 80))
    check_dense(net, precision, arch, frames=4)


def test_groups(check, sweep, precision):
    net = Net(seed=4)
    x = block(net.input(1, 6, 11, 9), 32)
    x = x + block(x, 32, size=3, group=32)
    x = conv(x, 32, size=7, stride=2, group=32, bias=False)
    net.output(conv(x, 48, size=3, group=4))

    odd = conv(
        net.input(1, 13, 9, 7), 13, size=(5, 3), dilation=(1, 2), pads=[1, 0, 2, 3], group=13
    )
    net.output(conv(odd, 26, size=3, stride=2, group=13))
    for _ in sweep(0):
        groups = net.pick(2, 3, 8, 24)
        x = net.input(1, groups * net.pick(1, 1, 3, 16), net.between(7, 20), net.between(7, 20))
        x = conv(x, groups * net.pick(1, 1, 2, 8), group=groups, **random_window(net, x))
        net.output(conv(x, x.shape[1], group=x.shape[1], **random_window(net, x)))
    check(net, precision, frames=3)


def test_padding_that_the_model_leaves_to_the_runtime(check):
    net = Net(seed=5)
    x = net.input(1, 5, 9, 8)
    for rule in ("SAME_UPPER", "SAME_LOWER", "VALID"):
        net.output(net.Conv(x, net.normal(6, 5, 4, 3), auto_pad=rule, strides=[2, 2]))
    check(net, "fp32")


def test_a_convolution_along_one_axis(check):
    net = Net(seed=6)
    x = net.input(1, 5, 23)
    net.output(net.Conv(x, net.normal(7, 5, 3), net.normal(7), pads=[2, 1], strides=[2]))
    check(net, "fp32")


def test_weights_that_are_computed(check):
    net = Net(seed=7)
    x, weights = net.input(1, 4, 9, 7), net.input(1, 6, 4, 3, 3)
    net.output(net.Conv(x, weights.reshape(6, 4, 3, 3), pads=[1] * 4))
    check(net, frames=3)


def transposed(x, channels, size, group=1, **options):
    net, inputs = x.net, x.shape[1]
    weights = net.normal(inputs, channels // group, *size, spread=(inputs / group) ** -0.5)
    return net.ConvTranspose(x, weights, net.normal(channels), group=group, **options)


@pytest.mark.parametrize("precision", [None, "fp32"], ids=["default", "fp32"])
def test_transposed_convolutions(check_dense, sweep, precision):
    net = Net(seed=8)
    masks = transposed(block(net.input(1, 8, 5, 7), 16), 16, (2, 2), strides=[2, 2])
    net.output(block(masks, 8, size=3))
    x = net.input(1, 6, 5, 4)
    net.output(transposed(x, 5, (3, 4), strides=[2, 3], pads=[1, 0, 1, 2], output_padding=[1, 0]))
    for _ in sweep(1):
        size, strides = ([net.between(low, 4) for _ in "yx"] for low in (2, 1))
        options = {"strides": strides, "dilations": [net.pick(1, 1, 2) for _ in "yx"]}
        options["pads"] = [net.between(0, 1) for _ in range(4)]
        net.output(transposed(x, 6, size, group=net.pick(1, 2, 6), **options))
    check_dense(net, precision)
