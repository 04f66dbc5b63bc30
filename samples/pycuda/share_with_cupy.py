"""PyCUDA and CuPy work on the same memory. Needs a GPU, and --site with CuPy's folder."""

import cupy
import numpy as np

import pycuda.autoinit  # noqa: F401
from pycuda import gpuarray

ours = gpuarray.to_gpu(np.arange(4, dtype=np.float32))
theirs = cupy.asarray(ours)
theirs += 10
print(ours.get())

ours *= 2
print(theirs)
