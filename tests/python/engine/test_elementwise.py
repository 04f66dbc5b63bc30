"""Arithmetic on floats, integers and bools.

Each function takes a row of a joined output, so that many of them share a kernel.
"""

import numpy as np

from .building import Net


def joined(net, *tensors):
    return net.Concat(*tensors, axis=0)


def quarters(random, shape):
    """Values with many ties, zeros and halves."""
    return random.integers(-12, 13, shape) / 4


def test_functions_of_one_float(check_exact):
    net = Net(seed=1, opset=20)
    x = net.input(1, 67) * 2
    positive = net.Abs(x) + 0.1
    for argument, names in [
        (x, "Neg Abs Sin Cos Atan Tanh Erf Sigmoid Identity"),
        (x, "Relu LeakyRelu Elu Selu Softplus HardSigmoid HardSwish Mish Gelu"),
        (x / 4, "Exp"),
        (positive, "Sqrt Log Reciprocal"),
        (net.input(1, 67, draw=quarters), "Floor Ceil Round Sign"),
    ]:
        net.output(joined(net, *(net.node(name, argument) for name in names.split())))
    clipped = net.Clip(x, -1.0, 0.5), net.Clip(x, None, 0.5), net.Clip(x, -1.0)
    net.output(joined(net, *clipped, net.Gelu(x, approximate="tanh")))
    check_exact(net)


def test_functions_stay_finite_far_from_zero(check_exact):
    net = Net(seed=2)
    x = net.input(1, 8, 33) * 200
    net.output(joined(net, net.Sigmoid(x), net.Tanh(x), net.Erf(x), net.Softmax(x, axis=1)))
    net.output(joined(net, x * net.Sigmoid(x), net.Softplus(x), net.LogSoftmax(x, axis=2)))
    check_exact(net)


def test_functions_of_several_floats(check_exact):
    net = Net(seed=3)
    a, b = net.input(1, 3, 1, 7), net.input(1, 1, 5, 7)
    positive = net.Abs(b) + 0.5
    net.output(
        joined(net, a + b, a - b, a * b, a / positive, net.Mod(a, positive, fmod=1)),
        joined(net, net.Min(a, b, 0.5), net.Max(a, b), net.Sum(a, b, a), net.Mean(a, b)),
        joined(net, net.Pow(positive, a / 2), net.Pow(a - b, 2.0), net.Pow(a * b / 2, 3.0)),
        net.Where(a > b, a, net.normal(5, 1)),
    )
    check_exact(net, frames=3)


def test_broadcasting(check_exact, sweep):
    net = Net(seed=4)
    for _ in sweep(2):
        shape = [net.between(2, 7) for _ in range(net.between(1, 5))]
        a, b, c = ([net.pick(1, size, size) for size in shape] for _ in range(3))
        net.output(net.input(1, *a) * net.input(1, *b) - net.normal(*c[net.between(0, 1) :]))
    check_exact(net)


def test_comparisons_and_logic(check_exact):
    net = Net(seed=5)
    a, b = (net.input(1, 67, draw=quarters) for _ in "ab")
    p, q = (net.input(1, 67, dtype=bool) for _ in "pq")
    names = ["Equal", "Less", "LessOrEqual", "Greater", "GreaterOrEqual"]
    net.output(joined(net, *(net.node(name, a, b) for name in names)))
    net.output(joined(net, net.And(p, q), net.Or(p, q), net.Xor(p, q), net.Not(p), net.Equal(p, q)))
    check_exact(net, frames=3)


def test_integers(check_exact):
    net = Net(seed=6)
    for dtype in (np.int32, np.int64):
        a, b = net.input(1, 67, dtype=dtype), net.input(1, 67, dtype=dtype)
        odd = 2 * b + 1
        net.output(
            joined(net, a + b, a - b, a * b, a / odd, net.Mod(a, odd), net.Mod(a, odd, fmod=1)),
            joined(net, net.Neg(a), net.Abs(a), net.Min(a, b), net.Where(a < b, a, odd)),
        )
    # Neither a float32 nor an int32 holds these.
    net.output((a * (2**40 + 1) + b) / 3)
    check_exact(net)


def test_casts(check_exact):
    net = Net(seed=7)
    x = net.input(1, 67, draw=quarters)
    small = net.input(1, 67, dtype=np.uint8)
    net.output(
        x.cast(np.int64),
        x.cast(bool),
        (x * 9).cast(np.int8),
        (x / 7).cast(np.float16),
        small.cast(np.float32) / 255,
        (small.cast(np.int32) * 3).cast(np.uint8),
        (x > 0).cast(np.float32) + x.cast(np.int32).cast(np.float32),
    )
    check_exact(net, frames=3)


def test_values_that_are_not_finite_may_be_found_and_replaced(check_exact):
    net = Net(seed=8)
    x = net.input(1, 67, draw=quarters)
    logarithm = net.Log(x)
    net.output(net.Where(net.Or(net.IsNaN(logarithm), net.IsInf(logarithm)), 9.0, logarithm))
    # Attention masks its scores in this way.
    net.output(net.Softmax(net.Where(net.constant(np.arange(67) % 3 == 0), -np.inf, x)))
    check_exact(net)
