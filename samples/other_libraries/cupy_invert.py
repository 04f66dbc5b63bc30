"""A stage in CuPy, on the frame's own memory. Needs a GPU."""

import cupy

import kernhost as kh


@kh.stage
def cupy_invert(frame: kh.Frame) -> None:
    plane = cupy.asarray(frame.planes[0])  # No copy.
    cupy.subtract(255, plane, out=plane)
