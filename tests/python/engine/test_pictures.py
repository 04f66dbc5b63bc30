"""Pools, Resize and GridSample."""

import itertools

import pytest

from .building import Net


def test_pools(check_exact, sweep):
    net = Net(seed=1)
    x = net.input(1, 5, 11, 8)
    uneven = {"kernel_shape": [3, 2], "strides": [2, 3], "pads": [1, 0, 2, 1]}
    net.output(
        net.MaxPool(x - 9, **uneven),
        net.MaxPool(x, kernel_shape=[2, 3], dilations=[3, 2]),
        net.MaxPool(x, kernel_shape=[2, 3], strides=[2, 2], ceil_mode=1),
        net.MaxPool(x, kernel_shape=[2, 2], auto_pad="SAME_LOWER"),
        net.AveragePool(x, **uneven),
        net.AveragePool(x, **uneven, count_include_pad=1),
        net.AveragePool(x, kernel_shape=[2, 3], strides=[2, 2], ceil_mode=1),
        net.GlobalAveragePool(x),
        net.GlobalMaxPool(x),
    )
    for _ in sweep(0):
        x = net.input(1, net.between(1, 40), net.between(9, 30), net.between(9, 30))
        size = [net.between(1, 9) for _ in "yx"]
        window = {"kernel_shape": size, "strides": [net.between(1, 3) for _ in "yx"]}
        window["pads"] = [net.between(0, taps // 2) for taps in 2 * size]
        net.output(net.MaxPool(x, **window), net.AveragePool(x, **window))
    check_exact(net, precision="fp32")


def resized(x, mode, coordinates, scales=None, sizes=None, **options):
    scales, sizes = scales and [1.0, 1.0, *scales], sizes and [*x.shape[:2], *sizes]
    options |= {"mode": mode, "coordinate_transformation_mode": coordinates}
    return x.net.Resize(x, None, scales, sizes, **options)


def test_resize(check_exact, device):
    net = Net(seed=2)
    x = net.input(1, 3, 5, 7)
    net.output(
        resized(x, "nearest", "asymmetric", scales=[2.0, 3.0], nearest_mode="floor"),
        resized(x, "nearest", "half_pixel", sizes=[8, 4]),
        resized(x, "linear", "half_pixel", scales=[2.0, 1.5]),
        resized(x, "linear", "align_corners", sizes=[9, 4]),
        resized(x, "linear", "pytorch_half_pixel", sizes=[1, 10]),
    )
    if device == "cuda":
        roundings = ["floor", "ceil", "round_prefer_floor", "round_prefer_ceil"]
        for coordinates in ["asymmetric", "half_pixel", "align_corners"]:
            net.output(resized(x, "linear", coordinates, scales=[0.5, 2.5]))
            for rounding in roundings:
                net.output(resized(x, "nearest", coordinates, sizes=[10, 4], nearest_mode=rounding))
    check_exact(net)


@pytest.mark.parametrize("opset", [16, 20])
def test_grid_sample(check_exact, device, opset):
    net = Net(seed=3, opset=opset)
    # RT-DETR has its attention's heads on the first axis. Some points lie outside the picture.
    x = net.input(1, 2, 3, 5, 7).reshape(2, 3, 5, 7)
    grid = net.input(1, 2, 9, 4, 2).reshape(2, 9, 4, 2)
    linear = "bilinear" if opset < 20 else "linear"
    cases = [(linear, "zeros", 0), (linear, "border", 1), ("nearest", "zeros", 0)]
    if device == "cuda":
        cases = itertools.product([linear, "nearest"], ["zeros", "border"], [0, 1])
    for mode, outside, corners in cases:
        net.output(net.GridSample(x, grid, mode=mode, padding_mode=outside, align_corners=corners))
    check_exact(net)
