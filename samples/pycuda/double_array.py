"""Doubles an array on the device, with no kernel to write."""

import numpy as np

import pycuda.autoinit  # noqa: F401
from pycuda import gpuarray

values = gpuarray.to_gpu(np.arange(6, dtype=np.float32).reshape(2, 3))
print((2 * values).get())
