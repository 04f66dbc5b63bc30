"""Sums, extremes and the normalizations that are made of them."""

import numpy as np

from .building import Net


def test_reductions(check_exact, sweep):
    net = Net(seed=1)
    x = net.input(1, 3, 37, 5)
    net.output(
        net.ReduceSum(x, [2], keepdims=0),
        net.ReduceMean(x, [1, -1]),
        net.ReduceMax(x - 9, [-1], keepdims=0),
        net.ReduceMin(x + 9),
        net.ReduceProd(x, [1]),
        net.ReduceL2(x, [2]),
        net.ReduceSum(net.input(1, 9, 4, dtype=np.int64), [1]),
        net.ReduceMean(net.input(1, 2, 5003) + 1, [2]),
    )
    for _ in sweep(0):
        x = net.input(1, *net.random.permutation([3, net.between(1, 40), 1100]).tolist())
        for name in ("ReduceSum", "ReduceMax"):
            net.output(net.node(name, x, [net.between(1, 3)], keepdims=net.between(0, 1)))
    check_exact(net, frames=3)


def test_the_position_of_an_extreme_that_has_equals(check):
    net = Net(seed=2)
    x = net.input(1, 7, 300, draw=lambda random, shape: random.integers(-9, 0, shape))
    net.output(
        net.ArgMax(x, axis=-1, keepdims=0),
        net.ArgMin(x, axis=1),
        net.ArgMax(x, axis=2, select_last_index=1),
    )
    check(net)


def test_normalizations(check_exact, sweep):
    net = Net(seed=3)
    x = net.input(1, 6, 5, 33)
    net.output(
        net.Softmax(x, axis=1),
        net.Softmax(x),
        net.LayerNormalization(x + 5, net.normal(33), net.normal(33), epsilon=0.01),
        net.LayerNormalization(x, net.normal(5, 33), axis=2),
        net.InstanceNormalization(x, net.normal(6), net.normal(6)),
    )
    for _ in sweep(0):
        width = net.pick(net.between(2, 70), net.between(200, 1600))
        x = net.input(1, net.between(1, 50), width)
        net.output(net.Softmax(3 * x), net.LayerNormalization(x, net.normal(width)))
    check_exact(net)
