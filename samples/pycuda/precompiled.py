"""Loads a kernel from a cubin, so that the machine which runs it needs no compiler.

    kernhost python precompiled.py [FILE]

FILE is made if it is not there. It may also come from `nvcc -cubin -arch=sm_XY`. It suits only the
architecture that it was made for; on the cpu device it holds that machine's own code.
"""

import sys
from pathlib import Path

import numpy as np

import pycuda.autoinit  # noqa: F401
import pycuda.driver as cuda
from pycuda import compiler

SOURCE = "__global__ void square(float* values) { values[threadIdx.x] *= values[threadIdx.x]; }"

cubin = Path(sys.argv[1] if len(sys.argv) > 1 else "square.cubin")
if not cubin.exists():
    cubin.write_bytes(compiler.compile(SOURCE))

square = cuda.module_from_file(str(cubin)).get_function("square")
values = np.arange(5, dtype=np.float32)
square(cuda.InOut(values), block=(len(values), 1, 1))
print(values)
