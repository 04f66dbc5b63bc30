"""Calling kernels through pycuda.driver, and the checks that PyCUDA lacks."""

import struct
import warnings

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import kernhost as kh
from pycuda import compiler, driver, gpuarray, tools

pytestmark = pytest.mark.usefixtures("device")

SOURCE = """
#include <pycuda-complex.hpp>
struct Pair { int count; float weight; };
extern "C" __global__ void affine(float* values, float scale, int offset) {
    values[threadIdx.x] = values[threadIdx.x] * scale + offset;
}
extern "C" __global__ void spread(int* out, char first, int4 rest) {
    out[0] = first, out[1] = rest.x, out[2] = rest.y, out[3] = rest.z, out[4] = rest.w;
}
extern "C" __global__ void mixed(float* out, Pair pair, pycuda::complex<float> z) {
    out[0] = pair.count * pair.weight, out[1] = z.real(), out[2] = z.imag();
}
"""
ONE = {"block": (1, 1, 1)}
FOUR = {"block": (4, 1, 1)}
RAMP = np.arange(4, dtype=np.float32)


@tools.context_dependent_memoize
def kernel(name):
    return compiler.SourceModule(SOURCE, no_extern_c=True).get_function(name)


@tools.context_dependent_memoize
def precompiled(name):
    return driver.module_from_buffer(compiler.compile(SOURCE, no_extern_c=True)).get_function(name)


@pytest.mark.parametrize(
    "scalars",
    [(np.float32(2), np.int32(-1)), (2.0, -1), (2, np.int64(-1)), (2, np.uint32(2**32 - 1))],
)
def test_numbers_of_python_and_numpy(scalars):
    values = RAMP.copy()
    assert kernel("affine")(driver.InOut(values), *scalars, **FOUR) is None
    assert_array_equal(values, 2 * RAMP - 1)


class Described:
    def __init__(self, array):
        self.__cuda_array_interface__ = array.__cuda_array_interface__


@pytest.mark.parametrize(
    "pointer_to",
    [
        lambda array: array,
        lambda array: array.gpudata,
        lambda array: array.ptr,
        lambda array: np.intp(array.gpudata),
        kh.asarray,
        Described,
    ],
)
def test_each_kind_of_pointer(pointer_to):
    array = gpuarray.to_gpu(RAMP)
    kernel("affine")(pointer_to(array), 1, 5, **FOUR)
    assert_array_equal(array.get(), RAMP + 5)


@pytest.mark.parametrize("make", [driver.managed_zeros, driver.pagelocked_zeros])
def test_kernels_reach_managed_and_pinned_arrays(make):
    values = make(6, np.float32)
    kernel("affine")(values[2:], 1, 7, **FOUR)
    driver.Context.synchronize()
    assert_array_equal(values, [0, 0, 7, 7, 7, 7])


@pytest.mark.parametrize("find", [kernel, precompiled])
def test_a_vector_is_aligned(find):
    out = np.zeros(5, np.int32)
    find("spread")(driver.Out(out), np.int8(9), gpuarray.vec.make_int4(1, 2, 3, 4), **ONE)
    assert_array_equal(out, [9, 1, 2, 3, 4])


@pytest.mark.parametrize("number", [1 - 2j, np.complex64(1 - 2j)])
def test_structs_and_complex_numbers_by_value(number):
    out = np.zeros(3, np.float32)
    kernel("mixed")(driver.Out(out), struct.pack("if", 3, 0.5), number, **ONE)
    assert_array_equal(out, [1.5, 1, -2])


@pytest.mark.parametrize(
    ("scalars", "message"),
    [
        ((2,), "takes 3 arguments, not 2; 'offset' is missing"),
        ((np.float64(2), 1), "'scale' is float, but it was given a numpy.float64 of 8 bytes"),
        ((2, 1.5), "'offset' is int, but it was given a value of type float"),
        ((2, np.int64(2**40)), "outside its range"),
    ],
)
def test_a_wrong_count_or_size_is_an_error(scalars, message):
    with pytest.raises(TypeError, match=message):
        kernel("affine")(gpuarray.to_gpu(RAMP), *scalars, **FOUR)


def test_host_arrays_and_short_structs_are_refused():
    with pytest.raises(TypeError, match="wrap it in In"):
        kernel("affine")(RAMP, 1, 1, **FOUR)
    with pytest.raises(TypeError, match="takes 8 bytes and the value has 4"):
        kernel("mixed")(gpuarray.to_gpu(RAMP), b"1234", 1j, **ONE)


def test_a_suspicious_dtype_is_a_warning():
    with pytest.warns(UserWarning, match=r"is float\*, but the array holds float64") as caught:
        kernel("affine")(driver.In(np.zeros(4)), 1, 1, **FOUR)
    assert caught[0].filename == __file__

    values = gpuarray.to_gpu(RAMP)
    with pytest.warns(UserWarning, match="'scale' is float, but it was given a numpy.int32"):
        kernel("affine")(values, np.int32(3), 0, **FOUR)
    assert_array_equal(values.get(), 3 * RAMP)

    with warnings.catch_warnings(action="error"):
        kernel("spread")(gpuarray.zeros(5, np.uint32), 1, (1, 2, 3, 4), **ONE)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({}, ValueError, "must specify block size"),
        ({**ONE, "gird": (1,)}, ValueError, "gird.*grid"),
        ({"block": (2048, 1, 1)}, driver.LogicError, "threads in a block, not 2048"),
        ({**ONE, "grid": (0, 1)}, driver.LogicError, "the grid has no blocks"),
        ({**ONE, "grid": (1, 70000)}, driver.LogicError, "cuLaunchKernel failed"),
        ({**ONE, "grid": (1.0, 1)}, TypeError, "integer"),
    ],
)
def test_wrong_options(options, error, message):
    with pytest.raises(error, match=message):
        kernel("affine")(gpuarray.to_gpu(RAMP), 1, 1, **options)


@pytest.mark.parametrize("find", [kernel, precompiled])
@pytest.mark.parametrize("types", ["Pfi", [np.intp, np.float32, np.int32]])
def test_prepared_calls(find, types):
    values, stream = gpuarray.to_gpu(RAMP), driver.Stream()
    affine = find("affine").prepare(types)
    affine.prepared_call((1, 1), (4, 1, 1), values.gpudata, np.float64(2), 0)
    affine.prepared_async_call((1, 1), (4, 1, 1), stream, values.ptr, 1, 1)
    stream.synchronize()
    assert affine.prepared_timed_call((1, 1), (4, 1, 1), values.gpudata, 3, 0)() > 0
    assert_array_equal(values.get(), 3 * (2 * RAMP + 1))


def test_prepare_is_compared_with_the_kernel():
    with pytest.raises(TypeError, match="parameter 2 is float, but prepare.. was given float64"):
        kernel("affine").prepare("Pdi")
    with pytest.raises(TypeError, match="takes 3 arguments"):
        kernel("affine").prepare("Pf")


def test_compiled_code_needs_typed_numbers():
    values = RAMP.copy()
    precompiled("affine")(driver.InOut(values), np.float32(2), np.int32(1), **FOUR)
    assert_array_equal(values, 2 * RAMP + 1)
    with pytest.raises(TypeError, match="pass a NumPy scalar"):
        precompiled("affine")(driver.InOut(values), 2.0, 1, **FOUR)


def test_timing_and_attributes():
    affine = kernel("affine")
    assert affine(gpuarray.to_gpu(RAMP), 1, 1, time_kernel=True, **FOUR) > 0
    assert affine.max_threads_per_block == 1024
    assert affine.num_regs > 0


@pytest.mark.parametrize("static", [False, True])
def test_a_kernel_works_on_a_frame_inside_a_stage(static):
    source = """__global__ void add(unsigned char* row, const unsigned char* amounts) {
        row[threadIdx.x] += amounts[threadIdx.x];
    }"""
    add = compiler.SourceModule(source).get_function("add")
    amounts = driver.to_device(np.arange(4, dtype=np.uint8))

    @kh.stage(static=static)
    def stage(frame: kh.Frame) -> None:
        add(frame.planes[0], amounts, **FOUR)

    runner = kh.testing.Runner(stage)
    for level in range(4):
        planes = runner.run(np.full((2, 4), level, np.uint8)).planes
        assert_array_equal(planes[0], [RAMP + level, [level] * 4])


def test_a_static_stage_may_not_copy_to_the_host():
    @kh.stage(static=True)
    def stage(frame: kh.Frame) -> None:
        driver.memcpy_dtoh(np.empty(4, np.uint8), frame.planes[0])

    with pytest.raises(kh.Error, match="static stage may not copy to or from the host"):
        kh.testing.Runner(stage).run(np.zeros((2, 4), np.uint8))
