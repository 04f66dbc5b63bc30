"""The ways in which a model is stored: quantized, in halves, with free sizes and in two files."""

import numpy as np
import pytest

from .building import Net, block, conv, linear
from .comparing import TOLERANCES, Loaded, Reference, assert_same


def through_integers(net, x, *scale_and_zero, **axis):
    return net.DequantizeLinear(
        net.QuantizeLinear(x, *scale_and_zero, **axis), *scale_and_zero, **axis
    )


def test_quantizing_rounds_to_even_and_saturates(check_exact):
    net = Net(seed=1)
    x = net.input(1, 3, 67, draw=lambda random, shape: random.integers(-400, 400, shape) / 8)
    scales = np.float32([0.25, 0.5, 0.125])
    net.output(
        net.QuantizeLinear(x, 0.25, np.int8(-3)),
        net.QuantizeLinear(x, 0.25),
        through_integers(net, x, scales, np.uint8([128, 7, 250]), axis=1),
        net.DequantizeLinear(net.input(1, 67, dtype=np.uint8), 0.1, np.uint8(100)),
    )
    check_exact(net, precision="fp32")


@pytest.mark.parametrize("precision", [None, "fp32"], ids=["default", "fp32"])
def test_a_quantized_convolution(check, precision):
    """The scales are powers of two, so that every sum is exact and rounds to the same step."""
    net = Net(seed=2)
    x = net.input(1, 8, 9, 7, draw=lambda random, shape: random.integers(-48, 48, shape) / 16)
    scales = np.float32(2.0 ** net.random.integers(-6, -3, 16))
    weights = net.random.integers(-7, 8, (16, 8, 3, 3), np.int8)
    bias = net.random.integers(-99, 99, 16, np.int32)
    y = net.Conv(
        through_integers(net, x, 1 / 16, np.int8(5)),
        net.DequantizeLinear(weights, scales, np.zeros(16, np.int8), axis=0),
        net.DequantizeLinear(bias, scales / 16, np.zeros(16, np.int32), axis=0),
        pads=[1] * 4,
    )
    # The range is narrow enough to clip, and ends at 0 where it stands for a ReLU.
    net.output(conv(through_integers(net, y, 1 / 64, np.int8(-128)), 8))
    check(net, precision)


@pytest.mark.parametrize("ends", [np.float16, np.float32])
def test_a_file_in_halves(check, ends):
    net = Net(seed=3)
    x = block(net.input(1, 3, 9, 11, dtype=ends).cast(np.float16), 16, size=3)
    x = net.MaxPool(x + block(x, 16, size=3), kernel_shape=[2, 2])
    net.output(linear(x.reshape(1, 16, 80).transpose(0, 2, 1), 5).cast(ends))
    check(net, frames=3)


def test_free_sizes(device, tmp_path):
    net = Net(seed=4)
    x = block(net.input("batch", 3, "height", "width"), 16, size=3, stride=2)
    shape = net.Shape(x)
    columns = net.Range(0.0, net.Gather(shape, 3).cast(np.float32), 1.0)
    flat = net.Concat(shape.slice(0, 0, 1), [5, -1], axis=0)
    net.output(net.Reshape(conv(x, 5) + columns / 4, flat))
    path = net.save(tmp_path / "model.onnx")
    engine, reference = Loaded(path), Reference(path)
    for frames, height, width in [(1, 9, 14), (3, 9, 14), (1, 14, 9), (1, 9, 14)]:
        feeds = net.feeds(frames, height=height, width=width)
        batch, heading = engine.run(feeds), f"for {frames} frames of {width}x{height}"
        assert_same(net, batch, reference.run(feeds), TOLERANCES[None], heading)
        assert_same(net, batch, engine.run_each(feeds), 0, f"from each frame alone {heading}")


def test_a_fixed_batch_of_two(device, tmp_path):
    net = Net(seed=5)
    net.output(block(net.input(2, 3, 9, 7), 16, size=3))
    path, feeds = net.save(tmp_path / "model.onnx"), net.feeds(2)
    assert_same(net, Loaded(path).run(feeds), Reference(path).run(feeds), TOLERANCES[None], "")


@pytest.mark.parametrize("in_one_file", [True, False])
def test_weights_in_outside_files(device, tmp_path, in_one_file):
    net = Net(seed=6)
    net.output(conv(block(net.input(1, 3, 9, 7), 16, size=3), 8))
    outside = {"save_as_external_data": True, "all_tensors_to_one_file": in_one_file}
    path = net.save(tmp_path / "model.onnx", location="weights", size_threshold=100, **outside)
    assert path.stat().st_size < 16 * 27 * 4
    feeds = net.feeds()
    assert_same(net, Loaded(path).run(feeds), Reference(path).run(feeds), TOLERANCES[None], "")
