"""What must hold for any input, tried on many that a seed decides."""

import random

import numpy as np
import pytest

import _kernhost
import kernhost as kh
import references
from heads import constant_model
from test_arrays import random_index
from test_detect import check, suppress

SEEDS = range(12)


@pytest.mark.parametrize("seed", SEEDS)
def test_the_letterboxs_picture_lies_where_its_transform_says(device, seed):
    generator = np.random.default_rng(seed)
    size = generator.integers(1, 300, 2)
    style, scale_up = ["ultralytics", "yolox"][seed % 2], seed % 3 > 0
    params = {"size": size.tolist(), "style": style, "scale_up": scale_up, "fill": 0}
    runner = kh.testing.Runner("letterbox", params, check_replay=False)
    for sides in np.exp(generator.uniform(0, 7, (20, 2))).astype(int):
        result = runner.run(np.full(sides[::-1], 255, np.uint8))
        ratio, corner = result["transform"][0, 0], result["transform"][:, 2]
        assert ratio == pytest.approx(min(*(size / sides), np.inf if scale_up else 1))
        rows, columns = np.nonzero(result["images"][0])
        first, last = np.array([[f(columns), f(rows)] for f in (np.min, np.max)])
        extent = last + 1 - first
        assert len(rows) == extent.prod() and (first == corner).all()
        assert (np.abs(extent - ratio * sides) <= 1.001).all()
        gaps = size - extent
        assert (first == (0 if style == "yolox" else gaps // 2)).all()


@pytest.mark.parametrize("seed", SEEDS)
def test_nms_keeps_just_the_boxes_that_no_better_kept_one_overlaps(device, seed):
    generator = np.random.default_rng(seed)
    params = {
        "conf": float(generator.choice([0, 0.25, 0.9])),
        "iou": float(generator.choice([0, 1, generator.random(), generator.random()])),
        "max_det": int(generator.choice([1, 40, 600, 4000])),
        "agnostic": seed % 4 == 0,
    }
    runner = kh.testing.Runner("nms", params, check_replay=False)
    for rows in np.exp(generator.uniform(0, 8.2, 4)).astype(int):
        starts = generator.integers(0, generator.choice([30, 500]), (rows, 2))
        boxes = np.float32(np.hstack([starts, starts + generator.integers(0, 90, (rows, 2))]))
        scores = np.float32(generator.random(rows).round(generator.choice([1, 6])))
        # Classes 512 apart share one of the kernel's chains.
        class_ids = generator.choice([0, 512, 1, 1024, 7][: seed % 5 + 1], rows)
        kept = references.nms(boxes, scores, class_ids, **params)
        check(suppress(runner, boxes, scores, class_ids), boxes, scores, class_ids, kept)
        again = boxes[kept], scores[kept], class_ids[kept]
        if len(kept):
            check(suppress(runner, *again), *again, np.arange(len(kept)))


@pytest.mark.parametrize("seed", SEEDS)
def test_views_of_views_are_numpys(device, seed):
    generator = np.random.default_rng(seed)
    dtype = ["uint8", "float16", "int32", "float64"][seed % 4]
    values = generator.integers(0, 99, generator.integers(1, 7, seed % 4 + 1)).astype(dtype)
    array = kh.to_device(values)
    for _ in range(20):
        ours, theirs = array, values
        for _ in range(3):
            index = random_index(generator, theirs.shape) if theirs.size else ()
            if theirs.ndim > 5 or np.isscalar(theirs[index]):
                break
            ours, theirs = ours[index], theirs[index]
        np.testing.assert_array_equal(ours.copy().numpy(), theirs, strict=True)
        if theirs.size:
            assert ours.ptr - array.ptr == theirs.ctypes.data - values.ctypes.data
        fresh = generator.integers(0, 99, theirs.shape).astype(dtype)
        ours[...], theirs[...] = kh.to_device(fresh), fresh
        np.testing.assert_array_equal(array.numpy(), values)


ODD_VALUES = [
    *"None True 0 -1 1e999 3.5 99999999999 'a' b'a' [] {} () [[]] [0] [0,0] [-1,2] {1,2}".split(),
    *"[None,None] ['a','b'] [1,2,3] {'a':1} {5:'a'} {0:{0:0}} [1e999,1] { ... 1j".split(),
    "[" * 500,
    "",
]


@pytest.mark.parametrize("task", ["detect", "segment", "pose", "obb", "classify"])
def test_any_metadata_of_a_model_is_taken_or_explained(cpu, tmp_path, task):
    """The fuzz targets cover the C++ that reads it; this covers the Python that uses it."""
    generator = random.Random(task)
    shapes = {"segment": [(38, 84), (32, 16, 16)], "pose": [(12, 84)], "obb": [(7, 84)]}
    shapes |= {"detect": [(6, 84)], "classify": [(2,)]}
    sound = {"task": task, "names": ["a", "b"], "kpt_shape": [2, 3], "stride": 32}
    keys, taken = [*sound, "imgsz", "end2end", "args", "head"], 0
    for _ in range(25):
        odd = {key: generator.choice(ODD_VALUES) for key in generator.sample(keys, 2)}
        outputs = [np.full(shape, 0.5) for shape in shapes[task]]
        model = constant_model(tmp_path / "m.onnx", outputs, (64, 64), **sound | odd)
        try:
            rig = _kernhost.Rig(task, None, [str(model)], [], True)
            rig.run([(kh.Frame.from_numpy(references.noise(8, 8)).image, "", 0, 0.0, {})])
            taken += 1
        except kh.InputError as error:
            assert "Traceback" not in str(error), odd
    assert taken > 0
