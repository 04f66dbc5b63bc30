"""Runs a model under the built-in engine and under ONNX Runtime, and compares their outputs."""

import json
import os
import tempfile
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import numpy as np
import pytest

import _kernhost
import kernhost as kh

ARCHITECTURES = ("sm_80", "sm_75", "sm_53")
# None is the default, which has halves between convolutions.
PRECISIONS = (None, "tf32", "fp32")
# An element may be off by this share of its own size plus the output's typical size. A half and
# a tf32 both have 11 bits, so one layer's worst element is off by about 0.002 of the typical size,
# and a case has a few layers. One term missing from a sum of 5,000 makes that 0.05.
TOLERANCES = {None: 6e-3, "tf32": 6e-3, "fp32": 2e-5}

_PICTURE = np.zeros((2, 2), np.uint8)


def _variables(runtime, arch):
    return {"KERNHOST_INFERENCE": runtime} | ({"KERNHOST_ENGINE_ARCH": arch} if arch else {})


class Loaded:
    """A model file in a pipeline of its own, on the device that is selected."""

    def __init__(self, path, precision=None, arch=None, runtime="builtin"):
        stage = {"model": str(path)} | ({"precision": precision} if precision else {})
        self._variables = _variables(runtime, arch)
        with tempfile.TemporaryDirectory() as folder, self._settings():
            pipeline = Path(folder, "pipeline.yaml")
            pipeline.write_text(json.dumps({"stages": [stage]}))
            self._runner = kh.testing.Runner(pipeline, check_replay=False)

    @contextmanager
    def _settings(self):
        with mock.patch.dict(os.environ, self._variables):
            yield

    def run(self, feeds):
        """Runs the rows of `feeds` as one batch, and returns each frame's outputs by name."""
        frames = len(next(iter(feeds.values())))
        with self._settings():
            results = self._runner.run_batch([_PICTURE] * frames, feeds)
        return [
            {name: values.copy() for name, values in result.arrays.items() if name not in feeds}
            for result in results
        ]

    def run_each(self, feeds):
        """The same, with each frame in a batch of its own."""
        frames = len(next(iter(feeds.values())))
        return [self.run(frame_of(feeds, frame))[0] for frame in range(frames)]


class Reference(Loaded):
    """The file under ONNX Runtime on the cpu device, whichever device is selected."""

    def __init__(self, path):
        super().__init__(path, runtime="onnxruntime")

    @contextmanager
    def _settings(self):
        previous = _kernhost.select_device("cpu")
        try:
            with super()._settings():
                yield
        finally:
            _kernhost.select_device(previous)


def dense_arithmetic(path, frames, precision=None, arch=None):
    """The types in which the engine multiplies this model's dense layers, such as {"fp16"}."""
    with mock.patch.dict(os.environ, _variables("builtin", arch)):
        layers = _kernhost.ModelTimer(path, frames, precision or "auto").layers()
    return {detail.split()[-1] for _, detail, _ in layers if " channels, in " in detail}


def frame_of(feeds, frame):
    return {name: values[frame : frame + 1] for name, values in feeds.items()}


def root_mean_square(values, axis=None):
    return np.sqrt(np.mean(np.square(values, dtype=np.float64), axis))


def difference(actual, expected, tolerance=0):
    """Says how two arrays differ, or returns None. With no tolerance, every bit must agree."""
    if (actual.dtype, actual.shape) != (expected.dtype, expected.shape):
        return f"it is {actual.dtype}{actual.shape}, not {expected.dtype}{expected.shape}"
    if tolerance and expected.dtype.kind == "f":
        sizes = np.abs(expected, dtype=np.float64) + root_mean_square(expected)
        wrong = ~(np.abs(actual.astype(np.float64) - expected) <= tolerance * sizes)
    else:
        bits = f"u{expected.itemsize}"
        wrong = actual.view(bits) != expected.view(bits)
    if not wrong.any():
        return None
    places = np.argwhere(wrong)
    first = tuple(places[0].tolist())
    return (
        f"{wrong.sum()} of {wrong.size} elements are wrong, from {places.min(0)} to "
        f"{places.max(0)}. At {first} it has {actual[first]!s}, not {expected[first]!s}"
    )


def assert_same(net, actual, expected, tolerance, heading):
    """Compares two lists of frames, and fails with the whole case of each output that differs."""
    faults = {}
    for frame, (ours, theirs) in enumerate(zip(actual, expected, strict=True)):
        for tensor in net.outputs:
            if text := difference(ours[tensor.name], theirs[tensor.name], tolerance):
                faults.setdefault(tensor, f"{tensor.name}, frame {frame}: {text}\n{tensor.case()}")
    if faults:
        summary = f"{len(faults)} of {len(net.outputs)} outputs differ {heading}, seed {net.seed}."
        pytest.fail("\n\n".join([summary, *faults.values()]), pytrace=False)


def check(net, folder, precision=None, arch=None, frames=1, tolerance=None, **free_sizes):
    """Holds the engine to ONNX Runtime on new inputs, and returns the engine's outputs.

    With several `frames`, a batch of them must also give each frame exactly what it gets alone.
    """
    path, feeds = net.save(folder / "model.onnx"), net.feeds(frames, **free_sizes)
    expected = Reference(path).run_each(feeds)
    engine = Loaded(path, precision, arch)
    alone = engine.run_each(feeds)
    setting = f"with {precision or 'the default precision'} on {arch or kh.device().kind}"
    tolerance = TOLERANCES[precision] if tolerance is None else tolerance
    assert_same(net, alone, expected, tolerance, f"from ONNX Runtime's {setting}")
    if frames > 1:
        assert_same(net, engine.run(feeds), alone, 0, f"in a batch of {frames} {setting}")
    return alone
