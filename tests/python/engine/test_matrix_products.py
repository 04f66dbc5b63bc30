"""Matrix products, and the attention layers that are made of them."""

import numpy as np
import pytest

from .building import Net, block, conv, gelu, linear

each_width = pytest.mark.parametrize("precision", [None, "fp32"], ids=["default", "fp32"])


def test_products_with_constant_weights(check_dense, sweep, arch, precision):
    net = Net(seed=1)
    tokens = net.input(1, 37, 48)
    net.output(tokens + linear(gelu(linear(tokens, 200)), 48))
    features = net.input(1, 301)
    net.output(net.Gemm(features, net.normal(19, 301, spread=0.06), net.normal(19), transB=1))
    for _ in sweep(0):
        rows = net.pick([net.between(1, 300)], [net.between(2, 5), net.between(1, 20)])
        x = net.input(1, *rows, net.pick(net.between(1, 99), 64 * net.between(1, 12)))
        net.output(linear(net.Relu(linear(x, net.between(1, 400))), 8 * net.between(1, 40), False))
    check_dense(net, precision, arch, frames=3)


@each_width
def test_products_of_other_forms(check, precision):
    net = Net(seed=2)
    a, b = net.input(1, 3, 7, 13), net.input(1, 1, 13, 5)
    matrix, vector = b.reshape(13, 5), net.normal(13)
    net.output(
        net.MatMul(a, b),
        net.MatMul(a, vector),
        net.MatMul(vector, b),
        net.MatMul(net.normal(2, 1, 4, 7), a),
        net.Gemm(matrix, net.normal(13, 9), net.normal(5, 1), transA=1, alpha=0.5, beta=-2.0),
        net.Gemm(matrix, matrix, transB=1),
    )
    check(net, precision)


@each_width
def test_the_attention_of_yolo(check_dense, sweep, precision):
    """YOLO11 attends over the whole picture, and YOLO12 within each of a few areas."""
    net = Net(seed=3)
    for _ in sweep(1):
        heads, height, width = net.between(2, 3), net.between(3, 9), net.between(3, 9)
        x = block(net.input(1, 8, height, width), 32 * heads)
        packed = conv(x, 64 * heads).reshape(1, heads, 64, height * width)
        queries, keys, values = packed.split(2, 16, 16, 32)
        weights = net.Softmax(net.MatMul(queries.transpose(0, 1, 3, 2), keys) * 0.25, axis=-1)
        mixed = net.MatMul(values, weights.transpose(0, 1, 3, 2)).reshape(*x.shape)
        places = conv(values.reshape(*x.shape), 32 * heads, size=3, group=32 * heads)
        net.output(x + conv(mixed + places, 32 * heads))

    packed = conv(net.input(1, 8, 6, 10), 96).reshape(1, 96, 60).transpose(0, 2, 1)
    queries, keys, values = packed.reshape(4, 15, 2, 48).transpose(0, 2, 3, 1).split(2, 16, 16, 16)
    weights = net.Softmax(net.MatMul(queries.transpose(0, 1, 3, 2), keys) * 0.25, axis=-1)
    mixed = net.MatMul(values, weights.transpose(0, 1, 3, 2)).transpose(0, 3, 1, 2)
    net.output(mixed.reshape(1, 6, 10, 32).transpose(0, 3, 1, 2))
    check_dense(net, precision)


def test_a_transformer_layer(check_dense):
    net = Net(seed=4)
    patches = conv(net.input(1, 3, 16, 20), 24, size=4, stride=4, pads=[0] * 4)
    patches = patches.reshape(1, 24, 20).transpose(0, 2, 1)
    x = net.Concat(net.normal(1, 1, 24), patches, axis=1) + net.normal(1, 21, 24)
    normed = net.LayerNormalization(x, 1 + net.normal(24, spread=0.1), net.normal(24, spread=0.1))
    packed = linear(normed.transpose(1, 0, 2), 72).reshape(21, 3, 3, 8).transpose(1, 2, 0, 3)
    queries, keys, values = (net.Gather(packed, np.int64(part), axis=0) for part in range(3))
    weights = net.Softmax(net.MatMul(queries * 8**-0.5, keys.transpose(0, 2, 1)), axis=-1)
    mixed = net.MatMul(weights, values).transpose(1, 0, 2).reshape(21, 24)
    mixed = net.Gemm(mixed, net.normal(24, 24, spread=0.2), net.normal(24), transB=1)
    net.output(x + mixed.reshape(1, 21, 24))
    check_dense(net, frames=3)
