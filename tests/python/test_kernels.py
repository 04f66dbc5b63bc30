"""kh.SourceModule, and launches checked against the kernel's signature."""

import ctypes
import inspect
import threading

import numpy as np
import pytest

import kernhost as kh
from bundles import old_nvrtc

pytestmark = pytest.mark.usefixtures("device")

SOURCE = r"""
#include <cuda_fp16.h>
typedef unsigned char level;
struct Pair { int a; double b; };

__global__ void numbers(double* out, level small, int whole, long long large,
                        unsigned long long huge,
                        float single, double twice, bool flag, __half tiny, int4 quad, Pair pair) {
    const double values[] = {(double)small, (double)whole, (double)large, (double)huge,
                             single, twice,
                             (double)flag, (float)tiny, (double)quad.w, pair.a + pair.b};
    for (int i = 0; i < 10; ++i) out[i] = values[i];
}

extern "C" __global__ void scale(float* values, int count, float factor) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count) values[i] *= factor;
}

__global__ void visit(int* grid, int3 size) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    int z = blockIdx.z * blockDim.z + threadIdx.z;
    if (x < size.x && y < size.y && z < size.z) atomicAdd(&grid[(z * size.y + y) * size.x + x], 1);
}

__global__ void reverse(int* values) {
    extern __shared__ int held[];
    held[threadIdx.x] = values[threadIdx.x];
    __syncthreads();
    values[threadIdx.x] = held[blockDim.x - 1 - threadIdx.x];
}

template <class T> __global__ void set(T* out, T value) { *out = value; }
"""


class Pair(ctypes.Structure):
    _fields_ = (("a", ctypes.c_int), ("b", ctypes.c_double))


NUMBERS = [200, -5, -(2**40), 2**63, 0.5, 1e100, True, 1.5, (1, 2, 3, 4), Pair(1, 0.25)]


@pytest.fixture
def kernels(device):
    return kh.SourceModule(SOURCE, instances=["set<short>"])


def test_python_values_become_the_c_types(kernels):
    out = kh.zeros(10, "float64")
    kernels.numbers(out, *NUMBERS, threads=1)
    assert out.numpy().tolist() == [*NUMBERS[:8], 4, 1.25]


def test_numpy_numbers_convert_too(kernels):
    values = kh.to_device([1, 2], "float32")
    kernels.scale(values, np.int64(2), np.float64(3), threads=2)
    assert values.numpy().tolist() == [3, 6]


@pytest.mark.parametrize(
    ("position", "value", "words"),
    [
        (0, 256, "'small' is unsigned char, but 256 is outside its range"),
        (0, -1, "'small' is unsigned char, but -1 is outside"),
        (1, 2**31, "'whole' is int, but 2147483648 is outside"),
        (1, 1.0, "'whole' is int, but it was given a value of type float"),
        (2, 2**63, "'large' is long long"),
        (4, 1e39, "'single' is float, but 1e"),
        (4, "1", "'single' is float, but it was given a value of type str"),
        (6, 2, "'flag' is bool"),
        (8, (1, 2), "'quad' is int4, .* 4 numbers"),
        (9, b"abc", "'pair' is Pair, but that takes 16 bytes"),
    ],
)
def test_a_wrong_value_names_the_parameter(kernels, position, value, words):
    values = [*NUMBERS[:position], value, *NUMBERS[position + 1 :]]
    with pytest.raises(TypeError, match=words):
        kernels.numbers(kh.zeros(10, "float64"), *values, threads=1)


def test_wrong_arrays_and_counts_are_refused(kernels):
    with pytest.raises(TypeError, match=r"'values' is float\*, but the array holds float64"):
        kernels.scale(kh.zeros(1, "float64"), 1, 1, threads=1)
    with pytest.raises(TypeError, match=r"'values' is float\*, .* type int"):
        kernels.scale(1, 1, 1, threads=1)
    with pytest.raises(TypeError, match="takes 3 arguments, not 2; 'factor' is missing"):
        kernels.scale(kh.zeros(1), 1, threads=1)


@pytest.mark.parametrize("size", [(1, 1, 1), (1000, 1, 1), (33, 17, 1), (3, 300, 2), (0, 4, 1)])
def test_threads_cover_every_position_once(kernels, size):
    grid = kh.zeros(size[::-1], "int32")
    kernels.visit(grid, size, threads=size)
    np.testing.assert_array_equal(grid.numpy(), np.ones(size[::-1]))


def test_block_grid_and_shared_memory(kernels):
    values = kh.to_device(np.arange(64, dtype="int32"))
    kernels.reverse(values, block=64, grid=1, shared=256)
    np.testing.assert_array_equal(values.numpy(), np.arange(64)[::-1])


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({}, "needs either threads="),
        ({"threads": 1, "grid": 1}, "needs either threads="),
        ({"thread": 1}, "did you mean 'threads'"),
        ({"block": (64, 64)}, "1 to 1024 threads in a block"),
        ({"block": 1, "grid": (1, 70000)}, "CUDA's limit"),
        ({"threads": -1}, "negative"),
    ],
)
def test_wrong_launch_options_are_explained(kernels, options, words):
    with pytest.raises((TypeError, ValueError), match=words):
        kernels.reverse(kh.zeros(1, "int32"), **options)


def test_kernels_are_found_by_name(kernels):
    out = kh.zeros(1, "int16")
    kernels.get_function("set<short>")(out, -7, threads=1)
    assert out.item() == -7
    with pytest.raises(AttributeError, match="did you mean 'scale'"):
        kernels.sclae  # noqa: B018


def test_work_on_several_streams_and_threads_is_ordered(kernels):
    values, streams = kh.full(1 << 22, 1), [kh.Stream(), kh.Stream(), None]
    for turn in range(30):
        kernels.scale(values, values.size, 2, threads=values.size, stream=streams[turn % 3])
    seen = []
    reader = threading.Thread(target=lambda: seen.append(values.numpy()))
    reader.start()
    reader.join()
    assert (seen[0] == 2.0**30).all()


def test_memory_in_use_is_not_recycled_early(kernels):
    side, count = kh.Stream(), 1 << 22
    values = kh.full(count, 1)
    address = values.ptr
    for _ in range(20):
        kernels.scale(values, count, 1.5, threads=count, stream=side)
    del values
    reused = kh.empty(count)
    reused[...] = 1
    assert reused.ptr == address
    side.synchronize()
    assert (reused.numpy() == 1).all()


def test_a_compile_error_names_the_python_line():
    line = inspect.currentframe().f_lineno
    with pytest.raises(kh.CompileError, match=rf"test_kernels\.py:{line + 4}\b.*undeclared_name"):
        kh.SourceModule(r"""
            __global__ void broken(int* out) {
                *out = undeclared_name;
            }
        """)


def test_files_and_includes(write):
    header = write("amount.cuh", "#define AMOUNT 1\n")
    source = write("add.cu", '#include "amount.cuh"\n__global__ void add(int* a) { *a += AMOUNT; }')
    total = kh.zeros(1, "int32")
    kh.SourceModule(source).add(total, threads=1)
    header.write_text("#define AMOUNT 10\n")
    kh.SourceModule(source).add(total, threads=1)
    assert total.item() == 11
    source.write_text("\n\n__global__ void add(int* a) { *a = nothing; }")
    with pytest.raises(kh.CompileError, match=r"add\.cu:3\b"):
        kh.SourceModule(source)


def test_a_launch_never_lowers_the_shared_memory_that_a_kernel_may_have(command, stand_in_gpu):
    """Another thread may be about to launch it with more."""
    code = """if True:
        import kernhost as kh
        kernels = kh.SourceModule("__global__ void idle() {}")
        for kilobytes in 16, 80, 60, 80, 90:
            kernels.idle(threads=1, shared=1000 * kilobytes)
    """
    command("python", "-c", code, env=stand_in_gpu.env() | {"KERNHOST_NVRTC": old_nvrtc("12.6")})
    assert [value for *_, value in stand_in_gpu.calls("attribute")] == ["80000", "90000"]
