"""Adds two vectors. `In` copies an array to the device before the launch, and `Out` back after."""

import numpy as np

import pycuda.autoinit  # noqa: F401
import pycuda.driver as cuda
from pycuda.compiler import SourceModule

add = SourceModule(r"""
__global__ void add(float* sums, const float* a, const float* b, int count) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count) sums[i] = a[i] + b[i];
}
""").get_function("add")

count = 1000
a = np.arange(count, dtype=np.float32)
b = 10 * a
sums = np.empty_like(a)
add(cuda.Out(sums), cuda.In(a), cuda.In(b), count, block=(256, 1, 1), grid=(-(-count // 256), 1))
print(sums[:3], "...", sums[-1])
