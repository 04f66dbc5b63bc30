"""GPUArray's creation, views, copies and sharing, against NumPy."""

import copy
import pickle
from collections.abc import Callable
from typing import Any

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from numpy.typing import NDArray

import kernhost as kh
from pycuda import driver, gpuarray
from pycuda.compiler import SourceModule

pytestmark = pytest.mark.usefixtures("device")

CUBE = np.arange(60, dtype=np.float32).reshape(3, 4, 5)
TWICE = "__global__ void twice(float* a) { a[threadIdx.x] *= 2; }"


@pytest.mark.parametrize(
    "values",
    [CUBE, CUBE.T, CUBE.transpose(1, 2, 0), CUBE[::2, ::-1, 1:], CUBE[1, 1, 1], CUBE[:0]],
    ids=["C", "Fortran", "permuted", "gaps", "no axes", "empty"],
)
def test_values_survive_the_round_trip(values: NDArray[Any]) -> None:
    array = gpuarray.to_gpu(values)
    for result in (array, array.copy(), copy.deepcopy(array)):
        assert_array_equal(result.get(), values, strict=True)
        assert result.size == 0 or result.strides == np.array(values, order="K").strides
    assert_array_equal(pickle.loads(pickle.dumps(array)).get(), values, strict=True)


def test_set_and_get_go_by_index_whatever_the_order() -> None:
    array = gpuarray.empty(CUBE.shape, np.float32, order="F")
    array.set(CUBE)
    assert_array_equal(array.reshape(60).get(), CUBE.ravel("F"))
    target = np.zeros((3, 4, 10), np.float32)
    array.get(target[..., ::2])
    assert_array_equal(target[..., ::2], CUBE)
    assert not target[..., 1::2].any()


def test_set_and_get_refuse_what_does_not_fit() -> None:
    array = gpuarray.to_gpu(CUBE)
    with pytest.raises(ValueError, match="float64"):
        array.set(CUBE.astype(np.float64))
    with pytest.raises(ValueError, match="20 values"):
        array.set(CUBE[0])
    with pytest.raises(TypeError, match="int32"):
        array.get(np.empty(CUBE.shape, np.int32))


def test_copies_and_kernels_keep_their_order_on_a_stream() -> None:
    stream = driver.Stream()
    pinned = driver.pagelocked_empty(1 << 20, np.float32)
    pinned[:] = np.arange(pinned.size)
    array = gpuarray.to_gpu_async(pinned, stream=stream)
    result = array.mul_add(2, array, 1, stream=stream)[::-1].get_async(stream)
    stream.synchronize()
    assert_array_equal(result, 3 * pinned[::-1])


@pytest.mark.parametrize(
    "index", [1, (-1, 2, 3), np.s_[:, 1:3], np.s_[..., ::-2], np.s_[None, 1:, ..., 0]], ids=str
)
def test_an_index_gives_a_view(index: Any) -> None:
    array, expected = gpuarray.to_gpu(CUBE), CUBE.copy()
    assert_array_equal(array[index].get(), CUBE[index], strict=True)
    for value in (7, -CUBE[index], gpuarray.to_gpu(3 * CUBE[index])):
        array[index] = value
        expected[index] = np.asarray(value)
        assert_array_equal(array.get(), expected)


def test_assignment_between_overlapping_views_reads_first() -> None:
    array = gpuarray.to_gpu(CUBE.ravel())
    array[1:] = array[:-1]
    assert_array_equal(array.get()[1:], CUBE.ravel()[:-1])


@pytest.mark.parametrize(
    "rearrange",
    [
        lambda a: a.reshape(-1, 6),
        lambda a: a.T[1:, ::2],
        lambda a: a.transpose((1, -1, 0))[2],
        lambda a: a[:, 1:2].squeeze(),
        lambda a: a.view(np.uint8)[1, :, 3:],
        lambda a: a.reshape(6, 10).view(np.complex64)[:, 1],
    ],
)
def test_views_match_numpys(rearrange: Callable[[Any], Any]) -> None:
    view, expected = rearrange(gpuarray.to_gpu(CUBE)), rearrange(CUBE)
    assert_array_equal(view.get(), expected, strict=True)
    assert view.strides == expected.strides


def test_impossible_views_are_refused() -> None:
    array = gpuarray.to_gpu(CUBE)
    with pytest.raises(ValueError, match="60 elements"):
        array.reshape(7, -1)
    with pytest.raises(RuntimeError, match="contiguous"):
        array[:, ::2].reshape(-1)
    with pytest.raises(ValueError, match="divide"):
        array.view(np.float64)
    with pytest.raises(IndexError):
        array[3]


def test_records_are_filled_sliced_and_copied() -> None:
    array = gpuarray.zeros((2, 3), gpuarray.vec.float3)
    array[..., 1].fill(gpuarray.vec.make_float3(1, 2, z=3))
    assert array[:, 1:].copy().get().tolist() == [[(1, 2, 3), (0, 0, 0)]] * 2


def test_new_arrays() -> None:
    fortran = gpuarray.ones((2, 3), np.float32, order="F")
    assert_array_equal(fortran.get(), np.ones((2, 3), np.float32), strict=True)
    assert gpuarray.empty_like(fortran, np.int16).strides == (2, 4)
    assert gpuarray.empty_like(fortran, order="C").strides == (12, 4)
    assert_array_equal(gpuarray.zeros(3).get(), np.zeros(3), strict=True)
    assert gpuarray.arange(9, 2, -3, dtype=np.uint8).get().tolist() == [9, 6, 3]
    with pytest.warns(UserWarning, match="dtype"):
        assert gpuarray.arange(1, step=0.25).get().tolist() == [0, 0.25, 0.5, 0.75]


def test_arrays_are_joined() -> None:
    array = gpuarray.to_gpu(CUBE)
    joined = gpuarray.concatenate([array, array[:, :1]], axis=1)
    assert_array_equal(joined.get(), np.concatenate([CUBE, CUBE[:, :1]], axis=1))
    assert_array_equal(gpuarray.stack([array[0], array[2]], -1).get(), np.stack(CUBE[::2], -1))
    with pytest.raises(ValueError, match="do not join"):
        gpuarray.concatenate([array, array[:, :1]])


def test_take_and_put_stay_inside_their_arrays() -> None:
    values = gpuarray.to_gpu(np.float32([10, 11, 12, 13]))
    indices = gpuarray.to_gpu(np.int32([3, 0, 400, -1]))
    assert gpuarray.take(values, indices).get().tolist() == [13, 10, 0, 0]
    whole = gpuarray.zeros(500, np.float32)
    gpuarray.multi_put([values], indices, out=[whole[1:5]])
    assert whole.get().tolist() == [0, 11, 0, 0, 10] + [0] * 495


def test_results_come_from_the_operands_allocator() -> None:
    sizes = []

    def allocator(size: int) -> driver.DeviceAllocation:
        sizes.append(size)
        return driver.mem_alloc(size)

    result = 2 * gpuarray.to_gpu(CUBE, allocator)[0]
    assert sizes == [240, 80]
    assert_array_equal(driver.from_device_like(result.gpudata, CUBE[0]), 2 * CUBE[0])


def test_an_array_can_be_laid_over_an_allocation_or_an_address() -> None:
    allocation = driver.to_device(CUBE)
    assert_array_equal(gpuarray.GPUArray(60, np.float32, gpudata=allocation).get(), CUBE.ravel())
    inside = gpuarray.GPUArray(2, np.float32, gpudata=int(allocation) + 8, strides=(20,))
    assert inside.get().tolist() == [2, 7]


def test_kernels_of_both_kinds_take_an_array() -> None:
    array = gpuarray.to_gpu(np.float32([1, 1, 1, 1]))
    SourceModule(TWICE).get_function("twice")(array[1:], block=(3, 1, 1))
    SourceModule(TWICE).get_function("twice")(array[2:].gpudata, block=(2, 1, 1))
    kh.SourceModule(TWICE).twice(array[3:], threads=1)
    assert array.get().tolist() == [1, 2, 4, 8]


def test_memory_is_shared_with_the_hosts_arrays() -> None:
    array = gpuarray.to_gpu(CUBE)
    shared = kh.asarray(array.T)
    assert_array_equal(shared.numpy(), CUBE.T)
    shared[0] = -1
    assert (array.get()[..., 0] == -1).all()
    gpuarray.asarray(shared).fill(5)
    assert (array.get() == 5).all()
