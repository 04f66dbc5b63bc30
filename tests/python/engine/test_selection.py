"""TopK and non-maximum suppression, on inputs that no rounding has touched."""

import numpy as np
import pytest

from .building import Net

END = np.iinfo(np.int64).max


def few_values(random, shape):
    return random.integers(-20, 20, shape) / 8


def test_top_k_keeps_equal_values_in_their_order(check, sweep):
    net = Net(seed=1)
    x = net.input(1, 3, 41, draw=few_values)
    net.output(
        *net.TopK(x, [41], outputs=2),
        *net.TopK(x, [2], axis=1, largest=0, outputs=2),
        *net.TopK(net.input(1, 8400, draw=few_values), [300], outputs=2),
        net.TopK(net.input(1, 700, draw=lambda _, shape: np.zeros(shape)), [33], outputs=2)[1],
    )
    for _ in sweep(0):
        length = net.pick(net.between(1, 300), net.between(2000, 34000))
        x = net.input(1, net.between(1, 3), length, draw=net.pick(few_values, None))
        net.output(*net.TopK(x, [net.between(1, min(length, 1500))], outputs=2))
    check(net, tolerance=0, frames=3)


def test_the_head_that_needs_no_suppression(check):
    """YOLOv10 and YOLO26 take the best places, and then the best classes of those."""
    net, classes, kept = Net(seed=2), 7, 30
    boxes, scores = net.input(1, 4 + classes, 189).transpose(0, 2, 1).split(2, 4, classes)

    def rows_of(table, rows):
        wide = net.Expand(net.Unsqueeze(rows, [2]), [1, 1, table.shape[2]])
        return net.GatherElements(table, wide, axis=1)

    _, places = net.TopK(net.ReduceMax(scores, [-1], keepdims=0), [kept], outputs=2)
    best, pairs = net.TopK(net.Flatten(rows_of(scores, places)), [kept], outputs=2)
    chosen = rows_of(boxes, net.GatherElements(places, pairs / classes, axis=1))
    columns = (net.Unsqueeze(each, [2]) for each in (best, net.Mod(pairs, classes).cast("f4")))
    net.output(net.Concat(chosen, *columns, axis=-1))
    check(net, tolerance=0, frames=3)


def where_true(net, mask):
    return net.NonZero(mask).transpose(1, 0)


def padded_rows(net, rows, most, width):
    """Rows of a number that depends on the picture, with zeros after them."""
    missing = (most - net.Gather(net.Shape(rows), 0)) * width
    flat = net.Pad(rows.reshape(-1), net.Concat([0], net.Unsqueeze(missing, [0]), axis=0))
    return net.ScatterND(np.zeros((1, most, width), "f4"), [[0]], flat.reshape(1, most, width))


def candidates(random, shape):
    """Crowded boxes with the scores of three classes. No box of the second frame scores enough,
    and few of the third do. Corners are whole numbers, so that overlaps are computed exactly."""
    frames, count, _ = shape
    low = random.integers(0, 40, (frames, count, 2))
    high = low + random.integers(10, 30, (frames, count, 2))
    scores = random.integers(0, 64, (frames, count, 3)) / 64
    scores[1::3] /= 8
    scores[2::3, 12:] /= 8
    return np.concatenate([low, high, scores], axis=2)


@pytest.mark.parametrize(("count", "most"), [(150, 300), (1100, 40)])
def test_suppression_as_an_export_has_it(check, count, most):
    net = Net(seed=3)
    boxes, scores = net.input(1, count, 7, draw=candidates).split(2, 4, 3)
    best, classes = net.ReduceMax(scores, [-1], keepdims=0), net.ArgMax(scores, axis=-1, keepdims=0)
    boxes, best, classes = (net.Gather(each, 0) for each in (boxes, best, classes))
    passed = where_true(net, best > 0.25)
    boxes, best, classes = (net.GatherND(each, passed) for each in (boxes, best, classes))

    length = net.Unsqueeze(net.Gather(net.Shape(classes), 0), [0])
    apart = net.Expand(classes.reshape(-1, 1), net.Concat(length, [4], axis=0)).cast("f4") * 128
    moved = net.Unsqueeze(boxes + apart, [0])
    triples = net.NonMaxSuppression(moved, net.Unsqueeze(best, [0, 1]), [END], [0.4501])
    kept = net.Squeeze(net.Gather(triples, [2], axis=1), [1]).slice(0, 0, most)
    boxes, best, classes = (net.Gather(each, kept) for each in (boxes, best, classes))
    rows = net.Concat(boxes, best.reshape(-1, 1), classes.reshape(-1, 1).cast("f4"), axis=-1)
    net.output(padded_rows(net, rows, most, 6))

    crowd, nothing, few = (
        np.count_nonzero(frame[net.outputs[0].name][:, 4])
        for frame in check(net, tolerance=0, frames=3)
    )
    assert nothing == 0 < few < crowd <= min(most, count - 20)


def test_suppression_by_a_matrix_of_overlaps(check):
    """Exports for turned boxes drop each box that any better one overlaps."""
    net, count, most = Net(seed=4), 50, 20
    rows = net.Gather(net.input(1, count, 2, draw=few_values), 0)
    _, order = net.TopK(net.Gather(rows, 1, axis=1), [count], outputs=2)
    places = net.Gather(rows, order).slice(1, 0, 1)
    overlaps = net.Trilu(1 - net.Abs(places - places.transpose(1, 0)), 1)
    beaten = net.ReduceSum((overlaps > 0.8).cast(np.int64), [0], keepdims=0)
    free = net.Squeeze(where_true(net, net.LessOrEqual(beaten, 0)), [1])
    kept = net.Gather(order, free).slice(0, 0, most)
    net.output(padded_rows(net, net.Gather(rows, kept), most, 2))
    check(net, tolerance=0, frames=3)
