"""PyCUDA and torch work on the same memory. Needs --site with torch's folder."""

import numpy as np
import torch

import pycuda.autoinit  # noqa: F401
from pycuda import gpuarray

ours = gpuarray.to_gpu(np.arange(4, dtype=np.float32))
theirs = torch.from_dlpack(ours)
theirs += 10
print(ours.get())

ours *= 2
print(theirs.cpu().numpy())
