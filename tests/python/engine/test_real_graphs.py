"""Whole exported models against ONNX Runtime, under the default precision.

KERNHOST_TEST_EXPORTS names the folder that tools/export_models.py wrote. To share the files among
N processes, give each KERNHOST_TEST_SHARD=K/N, with K from 0.
"""

import os
from pathlib import Path

import numpy as np
import onnx
import pytest

from . import decisions
from .comparing import Loaded, Reference, difference, frame_of, root_mean_square

FRAMES = 3
# Errors are measured against how far another picture moves the same values, so that a constant
# part, such as an anchor's place, hides nothing. Halves through a hundred layers give about 0.01.
TOLERANCE = 0.04


def exported_files():
    folder = os.environ.get("KERNHOST_TEST_EXPORTS")
    if not folder:
        reason = "KERNHOST_TEST_EXPORTS names no folder"
        return [pytest.param(None, marks=pytest.mark.skip(reason=reason))]
    # In order of size, so that the shards take about equally long.
    files = sorted(Path(folder).resolve().glob("*.onnx"), key=lambda f: (f.stat().st_size, f))
    assert files, f"KERNHOST_TEST_EXPORTS={folder} holds no .onnx file"
    shard, shards = map(int, os.environ.get("KERNHOST_TEST_SHARD", "0/1").split("/"))
    return [pytest.param(file, id=file.stem) for file in files[shard::shards]]


def pictures_for(model):
    """Squares of random colours in several sizes, like those that the weights were scaled for."""
    (source,) = model.graph.input
    declared = [size.dim_value for size in source.type.tensor_type.shape.dim]
    height, width = declared[2] or 128, declared[3] or 192
    random, total = np.random.default_rng(1), np.zeros((FRAMES, 3, height, width))
    for side in (1, 4, 16, 64):
        squares = random.random((FRAMES, 3, height // side + 1, width // side + 1))
        total += squares.repeat(side, 2).repeat(side, 3)[..., :height, :width]
    dtype = onnx.helper.tensor_dtype_to_np_dtype(source.type.tensor_type.elem_type)
    return {source.name: np.clip(total / 2 - 0.5, 0, 1).astype(dtype)}


def by_feature(values):
    """A row for each kind of value, such as a box's width or a class's score."""
    values = values.squeeze().astype(np.float64)
    if values.ndim < 2 or values.shape[0] == values.shape[1]:
        return values.reshape(1, -1)
    return (
        values.T
        if values.shape[0] > values.shape[1] and values.ndim == 2
        else values.reshape(len(values), -1)
    )


def assert_close(name, actual, expected, nudged, other):
    """`nudged` is the reference's answer to a slightly changed picture, and `other` to another."""
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape), name
    actual, expected, nudged, other = map(by_feature, (actual, expected, nudged, other))
    for measure, norm, factor in [
        ("typical", lambda rows: root_mean_square(rows, axis=1), 1),
        ("largest", lambda rows: np.abs(rows).max(axis=1), 2),
    ]:
        signal = norm(other - expected) + 1e-3 * norm(expected) + 1e-30
        # A quantized model answers the slightest change with whole steps, in any runtime.
        noise = np.median(norm(nudged - expected) / signal)
        assert noise < 0.25, f"{name} is too chaotic to compare"
        errors = norm(actual - expected) / signal
        limit = factor * (TOLERANCE + 3 * noise)
        print(f"{name}: the {measure} error is {errors.max():.4f}, and the limit {limit:.4f}")
        assert errors.max() <= limit, f"{name}, feature {errors.argmax()}"


def assert_follows(reference, pictures, frame, outputs, given):
    ((source, picture),) = frame_of(pictures, frame).items()
    other = frame_of(pictures, (frame + 1) % FRAMES)[source]
    expected, *changed = (
        reference.run({source: values} | given)[0]
        for values in (picture, picture + (other - picture) / 4096, other)
    )
    assert any(difference(changed[1][name], expected[name], 1e-3) for name in expected)
    for name, values in outputs.items():
        assert_close(name, values, expected[name], *(each[name] for each in changed))


@pytest.mark.parametrize("path", exported_files())
def test_an_exported_model(device, tmp_path, path):
    model = onnx.load(path, load_external_data=False)
    pictures, engine = pictures_for(model), Loaded(path)
    alone = engine.run_each(pictures)
    for own, batched in zip(alone, engine.run(pictures), strict=True):
        for name in own:
            assert not difference(batched[name], own[name]), f"{name} differs in a batch"

    deciding = decisions.deciding_tensors(model)
    if not deciding:
        assert_follows(Reference(path), pictures, 0, alone[0], {})
        return
    model = onnx.load(path)
    showing = Loaded(decisions.save_showing(model, deciding, tmp_path / "showing.onnx"))
    (shown,) = showing.run(frame_of(pictures, 0))
    given = {name: shown[f"{name}.shown"] for name in deciding}
    following = Reference(decisions.save_following(model, given, tmp_path / "following.onnx"))
    feeds = {f"{name}.given": values[np.newaxis] for name, values in given.items()}
    assert_follows(following, pictures, 0, shown, feeds)

    # More outputs may make another plan, which rounds otherwise, so a few rows may differ.
    name = model.graph.output[0].name
    rows, checked = (each[each.any(axis=1)] for each in (alone[0][name], shown[name]))
    assert len(checked) > 0, "the picture must give some rows to compare"
    distances = np.abs(rows[:, np.newaxis] - checked) / (checked.std(axis=0) + 1e-6)
    matched = distances.max(axis=2).min(axis=1) < 2 * TOLERANCE
    assert matched.sum() >= 0.8 * max(len(rows), len(checked))
