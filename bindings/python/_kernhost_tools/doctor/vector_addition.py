"""The last check: a kernel compiled, run and compared on the chosen device."""

import os
import random

import numpy as np

import kernhost as kh

from .findings import Finding

_SOURCE = """
__global__ void add(int* sums, const int* a, const int* b, int count) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count) sums[i] = a[i] + b[i];
}
"""


def compiled_kernels() -> kh.SourceModule:
    """An app has them precompiled, as it has its own."""
    if "KERNHOST_APP" in os.environ or "KERNHOST_SURVEY" in os.environ:
        return kh.SourceModule(_SOURCE)
    # An option of its own keeps the cache from answering for a compiler that has since broken.
    return kh.SourceModule(_SOURCE, options=[f"-DDOCTOR_RUN={random.getrandbits(63)}"])


def vector_addition() -> Finding:
    count = 10_000
    a, b = np.random.default_rng(0).integers(1, 1000, (2, count), np.int32)
    kernels = compiled_kernels()
    sums = kh.zeros(count, np.int32)
    kernels.add(sums, kh.to_device(a), kh.to_device(b), count, threads=count)
    device = kh.device()
    where = "cpu" if device.kind == "cpu" else f"cuda:{device.ordinal}"
    if wrong := np.count_nonzero(sums.numpy() != a + b):
        return Finding("vector addition", "failed", f"{wrong} of {count} sums are wrong on {where}")
    return Finding("vector addition", "ok", f"run and checked on {where}")
