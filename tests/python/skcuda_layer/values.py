"""Made-up arrays, and comparison with NumPy's answer."""

import numpy as np
import pytest

from pycuda import gpuarray

each_dtype = pytest.mark.parametrize("dtype", ["float32", "float64", "complex64", "complex128"])
each_order = pytest.mark.parametrize("order", ["C", "F"])


def pair(shape, dtype, order="C", seed=0):
    """The same values on the host and on the device."""
    real, imaginary = np.random.default_rng(seed).normal(size=(2, *np.atleast_1d(shape)))
    values = real + 1j * imaginary if np.dtype(dtype).kind == "c" else real
    values = np.array(values, dtype, order=order)
    return values, gpuarray.to_gpu(values)


def assert_close(found, expected):
    found = found.get() if isinstance(found, gpuarray.GPUArray) else np.asarray(found)
    assert found.shape == np.shape(expected)
    tolerance = 2000 * np.finfo(found.dtype).eps * max(1, np.abs(expected).max())
    np.testing.assert_allclose(found, expected, rtol=0, atol=tolerance, equal_nan=False)
