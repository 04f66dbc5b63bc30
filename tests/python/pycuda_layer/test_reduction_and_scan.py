"""ReductionKernel, gpuarray's reductions and the scans, against NumPy."""

from typing import Any

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from numpy.typing import NDArray

from pycuda import gpuarray
from pycuda._arrays import host
from pycuda.gpuarray import to_gpu
from pycuda.reduction import ReductionKernel
from pycuda.scan import ExclusiveScanKernel, InclusiveScanKernel
from pycuda.tools import get_or_register_dtype

pytestmark = pytest.mark.usefixtures("device")

SIZES = [1, 2, 33, 255, 257, 4097, 300_001]


@pytest.fixture(params=[4, 256])
def _block_size(request: pytest.FixtureRequest, monkeypatch: pytest.MonkeyPatch) -> None:
    """Lets the cpu device try a GPU's blocks too."""
    monkeypatch.setattr(host, "cooperating_threads", lambda: request.param)


def integers(size: int) -> NDArray[Any]:
    return np.random.default_rng(size).integers(-1000, 1000, size, np.int32)


@pytest.mark.usefixtures("_block_size")
def test_sums_count_every_element_once() -> None:
    for size in [0, *SIZES]:
        values = integers(size)
        assert_array_equal(gpuarray.sum(to_gpu(values)).get(), values.sum(dtype="i4"), strict=True)


def test_sums_and_dot_products_are_made_in_the_dtype_asked_for() -> None:
    values = to_gpu(np.full((30, 40), 200, np.uint8))
    assert gpuarray.sum(values[:, ::2], dtype=np.int64).get() == 200 * 600
    assert gpuarray.dot(values, values, dtype=np.int64).get() == 200 * 200 * 1200
    with pytest.raises(ValueError, match="1200 and 40"):
        gpuarray.dot(values, values[0])
    z = np.complex64([1 + 2j, 3j])
    assert gpuarray.dot(to_gpu(z), to_gpu(z)).get() == z @ z


def test_extremes() -> None:
    assert gpuarray.max(to_gpu(np.int64([-(2**63), -(2**62)]))).get() == -(2**62)
    assert gpuarray.min(to_gpu(np.float32([np.nan, np.inf, 3]))).get() == 3
    assert gpuarray.subset_min(to_gpu(np.int32([0, 2])), to_gpu(np.uint8([9, 1, 7]))).get() == 7
    with pytest.raises(ValueError, match="empty"):
        gpuarray.max(gpuarray.empty(0, np.float32))


def test_any_and_all() -> None:
    for values in np.float32([[0, 0], [0, 0.5], [0.5, -2]]):
        assert_array_equal(to_gpu(values).any().get(), values.any(), strict=True)
        assert_array_equal(to_gpu(values).all().get(), values.all(), strict=True)


def test_a_reduction_may_use_records_and_its_arguments() -> None:
    best = np.dtype([("value", np.int32), ("place", np.int32)])
    get_or_register_dtype("Best", best)
    nearest = ReductionKernel(
        best,
        neutral="Best{100000, -1}",
        reduce_expr="abs(a.value - wanted) < abs(b.value - wanted) ? a : b",
        map_expr="Best{x[i], int(i)}",
        arguments="const int *x, int wanted",
        preamble="struct Best { int value, place; };",
    )
    values = integers(50_000)
    values[31_234] = 5000
    out = gpuarray.zeros(2, best)
    nearest(to_gpu(values), 4000, out=out[1])
    assert out.get().tolist() == [(0, 0), (5000, 31_234)]


@pytest.mark.usefixtures("_block_size")
def test_scans_match_cumsum() -> None:
    inclusive = InclusiveScanKernel(np.int32, "a + b")
    exclusive = ExclusiveScanKernel(np.int32, "a + b", "0")
    for size in [0, *SIZES]:
        values = integers(size)
        array = to_gpu(values)
        assert_array_equal(exclusive(array, "new").get(), values.cumsum() - values)
        assert inclusive(array) is array
        assert_array_equal(array.get(), values.cumsum())


@pytest.mark.usefixtures("_block_size")
def test_a_scan_keeps_its_operands_in_order() -> None:
    # Wide elements make small tiles, so that the tiles' totals need several tiles themselves.
    wide = np.dtype([("value", np.int32), ("padding", np.int32, 63)])
    get_or_register_dtype("Wide", wide)
    preamble = "struct Wide { int value, padding[63]; };"
    carry_forward = InclusiveScanKernel(wide, "b.value ? b : a", preamble=preamble)
    values = np.zeros(9000, wide)
    values["value"][[0, 70, 71, 5000]] = 4, 3, 2, 1
    result = carry_forward(to_gpu(values)).get()["value"]
    assert_array_equal(result, np.repeat([4, 3, 2, 1], [70, 1, 4929, 4000]))


def test_a_scan_refuses_what_it_cannot_do() -> None:
    with pytest.raises(ValueError, match="neutral"):
        ExclusiveScanKernel(np.int32, "a + b")
    with pytest.raises(TypeError, match="float64"):
        InclusiveScanKernel(np.int32, "a + b")(gpuarray.empty(4, np.float64))
