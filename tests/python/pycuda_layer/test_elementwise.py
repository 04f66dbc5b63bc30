"""ElementwiseKernel, by itself and in a pipeline's stage."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from pycuda import driver, gpuarray
from pycuda.elementwise import ElementwiseKernel, get_elwise_kernel

pytestmark = pytest.mark.usefixtures("device")

# Made before any device is chosen, and then used on each.
add = ElementwiseKernel("float *z, const float *x, float a", "z[i] += a * x[i]", "add")
X = np.arange(1000, dtype=np.float32)


@pytest.mark.parametrize(
    ("options", "touched"),
    [
        ({}, np.s_[:]),
        ({"slice": np.s_[5:-1:17]}, np.s_[5:-1:17]),
        ({"slice": np.s_[::-3]}, np.s_[::-3]),
        ({"range": slice(300, 700)}, np.s_[300:700]),
        ({"range": slice(7, 7)}, np.s_[:0]),
    ],
)
def test_each_index_is_visited_once(options: dict[str, slice], touched: slice) -> None:
    z, expected = gpuarray.zeros_like(X), np.zeros_like(X)
    add(z, gpuarray.to_gpu(X), 2, **options)
    expected[touched] = 2 * X[touched]
    assert_array_equal(z.get(), expected)


def test_arrays_may_have_gaps() -> None:
    z, expected = gpuarray.zeros((10, 100), np.float32), np.zeros((10, 100), np.float32)
    add(z[::-2, 10:20], gpuarray.to_gpu(X), 1)
    expected[::-2, 10:20] = X[:50].reshape(5, 10)
    assert_array_equal(z.get(), expected)


def test_threads_prepare_and_finish_once_each() -> None:
    count = ElementwiseKernel(
        "const int *x, int *total",
        "own += weigh(x[i])  // A comment must not swallow what follows.",
        preamble="template <class T> __device__ T weigh(T x) { return WEIGHT * x; }",
        loop_prep="int own = 0",
        after_loop="atomicAdd(total, own)",
        options=["-DWEIGHT=3"],
    )
    total = gpuarray.to_gpu(np.int32([0]))
    count(gpuarray.to_gpu(np.ones(300_001, np.int32)), total)
    assert total.get() == 900_003


def test_complex_numbers_and_vectors_pass_by_value() -> None:
    kernel = ElementwiseKernel(
        "pycuda::complex<double> *z, char c, float4 v, pycuda::complex<float> w",
        "z[i] = w * v.w + c + n",
    )
    z = gpuarray.empty(2, np.complex128)
    kernel(z, 10, gpuarray.vec.make_float4(1, 2, 3, 4), 1 + 2j)
    assert z.get().tolist() == [16 + 8j] * 2


def test_the_loop_can_be_had_as_a_prepared_function() -> None:
    z = gpuarray.zeros_like(X)
    function = get_elwise_kernel("float *z, float a", "z[i] = a * i")
    function.prepared_call(z._grid, z._block, z.gpudata, 2, z.size)
    assert_array_equal(z.get(), 2 * X)


def test_mistakes_are_named() -> None:
    x = gpuarray.to_gpu(X)
    with pytest.raises(TypeError, match=r"add\(z, x, a\) takes 3 arguments, not 2"):
        add(x, x)
    with pytest.raises(TypeError, match="'x' must be an array on the device"):
        add(x, X, 1)
    with pytest.warns(UserWarning, match=r"'x' is float\*, but the array holds float64"):
        add(x, gpuarray.zeros(X.size), 1)
    with pytest.raises(driver.CompileError, match="misspelt"):
        ElementwiseKernel("float *x", "x[i] = misspelt")(x)
