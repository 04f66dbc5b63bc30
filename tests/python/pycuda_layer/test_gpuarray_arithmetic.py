"""GPUArray's operators and cumath, against NumPy."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from numpy.typing import NDArray

from pycuda import cumath, gpuarray
from pycuda.gpuarray import to_gpu

pytestmark = pytest.mark.usefixtures("device")

X = np.linspace(0.5, 3, 12, dtype=np.float32).reshape(3, 4)
Y = X[::-1].copy()
Z = (X - 2 + 1j * (Y - 1)).astype(np.complex64)


def assert_close(array: gpuarray.GPUArray, expected: NDArray[Any]) -> None:
    assert_allclose(array.get(), expected, rtol=1e-5, atol=1e-6, strict=True)


@pytest.mark.parametrize("operate", [operator.sub, operator.truediv, operator.pow])
def test_operands_keep_their_sides(operate: Callable[[Any, Any], Any]) -> None:
    assert_close(operate(to_gpu(X), to_gpu(Y)), operate(X, Y))
    assert_close(operate(to_gpu(X), 3), operate(X, 3))
    assert_close(operate(3, to_gpu(X)), operate(3, X))


@pytest.mark.parametrize(
    ("left", "right"),
    [
        (X, 2),
        (X, np.float64(2)),
        (X, 2j),
        (X.astype(np.uint8), 0.5),
        (X.astype(np.float16), 3),
        (X.astype(np.int32), Z),
    ],
    ids=["int", "double", "complex", "bytes", "half", "arrays"],
)
def test_types_are_promoted_as_in_numpy(left: NDArray[Any], right: Any) -> None:
    other = to_gpu(right) if isinstance(right, np.ndarray) else right
    for _ in ("first call", "shortcut"):
        assert_close(other * to_gpu(left), right * left)


def test_operands_of_any_layout_are_broadcast() -> None:
    x = to_gpu(X)
    assert_close(x + to_gpu(np.asfortranarray(Y)), X + Y)
    assert_close(x.T + x[:, 0], X.T + X[:, 0])
    assert_close(x[1, 1] + x[::2, ::-1], X[1, 1] + X[::2, ::-1])
    assert (x.T + x.T).flags.f_contiguous
    with pytest.raises(ValueError, match="broadcast"):
        x + x.T
    with pytest.raises(TypeError, match="to_gpu"):
        x + X


def test_in_place_operators_keep_the_dtype_and_read_before_they_write() -> None:
    x, expected = to_gpu(X), X.copy()
    x -= x[0, 0]
    x[:, ::2] *= np.float64(3)
    expected -= X[0, 0]
    expected[:, ::2] *= 3
    assert_close(x, expected)
    with pytest.raises(TypeError, match="complex"):
        x += 1j


def test_integers_stay_integers() -> None:
    a, b = to_gpu(np.int64([7, -7, 5, 3, -(2**63)])), to_gpu(np.int64([2, 2, 0, 39, -1]))
    assert (a / b).get().tolist() == [3, -3, 0, 0, -(2**63)]
    assert (a**b).get().tolist() == [49, 49, 1, 3**39, 0]


def test_comparisons_give_ones_and_zeros_of_the_operands_type() -> None:
    assert_close(to_gpu(X) > to_gpu(Y), (X > Y).astype(np.float32))
    assert_array_equal((to_gpu(np.uint8([0, 255])) < 256).get(), np.uint8([1, 1]), strict=True)
    assert_array_equal((to_gpu(np.int64([2**53, 2**53 + 1])) == 2**53).get(), [1, 0])
    with pytest.raises(ValueError, match="any"):
        bool(to_gpu(X) > to_gpu(Y))


def test_complex_parts() -> None:
    z = to_gpu(Z)
    assert_close(z.real, Z.real)
    assert_close(z.imag, Z.imag)
    assert_close(z.conj(), Z.conj())
    assert_close(abs(z), abs(Z))


def test_choosing() -> None:
    x, y = to_gpu(X), to_gpu(Y)
    signs = to_gpu(np.float32([-1, 0, 1, 2]))
    assert_close(gpuarray.if_positive(signs, x, y), np.where([0, 0, 1, 1], X, Y))
    assert_close(gpuarray.where(signs, x, y), np.where([1, 0, 1, 1], X, Y))
    assert_close(gpuarray.minimum(2, x), np.minimum(2, X))
    assert_close(gpuarray.maximum(x, y), np.maximum(X, Y))
    assert gpuarray.logical_and(signs, 0.5).get().tolist() == [True, False, True, True]


def test_cumath_writes_where_it_is_told() -> None:
    out = gpuarray.empty_like(X)
    assert cumath.exp(to_gpu(X), out=out) is out
    assert_close(out, np.exp(X))
    assert_close(cumath.sqrt(to_gpu(Z)), np.sqrt(Z))
    with pytest.raises(TypeError, match="complex"):
        cumath.floor(to_gpu(Z))


def test_cumath_takes_doubles_apart() -> None:
    values = np.array([-2.75, 0, 1e100, 12.5])
    array = to_gpu(values)
    assert_array_equal([part.get() for part in cumath.modf(array)], np.modf(values))
    significands, exponents = cumath.frexp(array)
    assert_array_equal([significands.get(), exponents.get()], np.frexp(values))
    assert_array_equal(cumath.ldexp(significands, exponents).get(), values)
    assert_array_equal(cumath.fmod(array, 2).get(), np.fmod(values, 2))
