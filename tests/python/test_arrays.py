"""kh.Array, against NumPy."""

import numpy as np
import pytest

import kernhost as kh

pytestmark = pytest.mark.usefixtures("device")


@pytest.mark.parametrize(
    "dtype", ["bool", "uint8", "int16", "int64", "float16", "f4", "complex128"]
)
def test_values_survive_the_trip(dtype):
    values = np.arange(24).reshape(2, 3, 4).astype(dtype)
    array = kh.to_device(values)
    assert (array.shape, array.strides, array.dtype) == (values.shape, values.strides, values.dtype)
    assert (array.size, array.nbytes, array.ndim, len(array)) == (24, values.nbytes, 3, 2)
    np.testing.assert_array_equal(array.numpy(), values, strict=True)


def test_uploads_follow_logical_order():
    values = np.arange(12.0).reshape(3, 4).T[::-1]
    np.testing.assert_array_equal(kh.to_device(values).numpy(), values)


def test_empty_and_scalar_arrays():
    assert kh.zeros((0, 3)).numpy().shape == (0, 3)
    assert kh.to_device(np.int32(7)).item() == 7
    assert kh.full(2, 1.5).numpy().tolist() == [1.5, 1.5]
    assert not kh.zeros(1)


def random_index(random, shape):
    def one(size):
        if random.random() < 0.25:
            return int(random.integers(-size, size))
        start, stop = (int(end) for end in random.integers(-size - 1, size + 2, 2))
        return slice(*random.choice([start, None], 1), *random.choice([stop, None], 1),
                     int(random.choice([1, 1, 2, 3, -1, -2])))  # fmt: skip

    index = [one(size) for size in shape[: random.integers(len(shape) + 1)]]
    if random.random() < 0.3:
        index.insert(random.integers(len(index) + 1), None)
    return (*index, ...) if random.random() < 0.5 else tuple(index)


@pytest.mark.parametrize("dtype", ["uint8", "float32"])
def test_views_read_and_write_what_numpys_do(dtype):
    random = np.random.default_rng(1)
    values = random.integers(0, 200, (5, 6, 16)).astype(dtype)
    array = kh.to_device(values)
    for _ in range(200):
        index = random_index(random, values.shape)
        np.testing.assert_array_equal(array[index].numpy(), values[index], strict=True)
        fresh = random.integers(0, 200, np.shape(values[index])).astype(dtype)
        array[index] = values[index] = fresh
        np.testing.assert_array_equal(array.numpy(), values)


def test_assignment_broadcasts_and_copes_with_overlap():
    values = np.arange(4000).reshape(4, 1000)
    array = kh.to_device(values)
    array[:, 1:], values[:, 1:] = array[:, :-1], values[:, :-1].copy()
    array[2:], values[2:] = array[0], values[0]
    array[..., 0] = values[..., 0] = 9
    np.testing.assert_array_equal(array.numpy(), values)


def test_a_copy_is_apart_and_a_view_is_not():
    array = kh.zeros((2, 3), "int32")
    copy, view = array.copy(), array.reshape(-1)
    array[1, 1] = 5
    assert (copy.numpy().sum(), view.numpy()[4]) == (0, 5)
    assert array[1].ptr == array.ptr + 12


def test_recycled_memory_is_zeroed():
    address = kh.full(1000, 3).ptr
    array = kh.zeros(1000)
    assert array.ptr == address
    assert not array.numpy().any()


@pytest.mark.parametrize(
    ("mistake", "error", "words"),
    [
        (lambda: kh.empty(-1), ValueError, "cannot hold -1"),
        (lambda: kh.empty((2**40, 2**40)), ValueError, "too large"),
        (lambda: kh.empty(2**50), kh.Error, "cannot allocate"),
        (lambda: kh.to_device(["a"]), TypeError, "numbers or bools"),
        (lambda: kh.zeros(3)[3], IndexError, "index 3 is outside axis 0"),
        (lambda: kh.zeros(3)[0, 0], IndexError, "too many indices"),
        (lambda: kh.zeros(3)[[0]], IndexError, "not list"),
        (lambda: kh.zeros(6).reshape(4, -1), ValueError, r"\(6,\) cannot take"),
        (lambda: kh.zeros(6)[::2].reshape(3, 1), ValueError, "copy"),
        (lambda: kh.zeros(3).__setitem__(..., [1, 2]), ValueError, r"\(2,\) do not fit .* \(3,\)"),
        (lambda: kh.zeros(3).__setitem__(..., kh.zeros(3, "int8")), TypeError, "int8"),
        (lambda: kh.asarray([1]), TypeError, "to_device"),
    ],
)
def test_mistakes_are_explained(mistake, error, words):
    with pytest.raises(error, match=words):
        mistake()
