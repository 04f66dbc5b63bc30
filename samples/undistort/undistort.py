"""Lens undistortion from a table that gives, for each new pixel, an x and y in the old picture."""

from pathlib import Path

import numpy as np

import kernhost as kh

kernels = kh.SourceModule(r"""
#include <kernhost/image.cuh>

// kh::Image hides the pixel format, so this serves NV12 video and RGB pictures alike.
__global__ void remap(kh::Image in, const float2* table, kh::Image out) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (!out.contains(x, y)) return;
    float2 at = table[y * out.width + x];
    float3 sum = make_float3(0.5f, 0.5f, 0.5f);
    for (int corner = 0; corner < 4; ++corner) {
        float u = floorf(at.x) + corner % 2, v = floorf(at.y) + corner / 2;
        if (!(u >= 0 && v >= 0 && u < in.width && v < in.height)) continue;
        float weight = (1 - fabsf(at.x - u)) * (1 - fabsf(at.y - v));
        uchar3 c = in.rgb(u, v);
        sum = make_float3(sum.x + weight * c.x, sum.y + weight * c.y, sum.z + weight * c.z);
    }
    out.set(x, y, make_uchar3(sum.x, sum.y, sum.z));
}
""")


def setup(table: Path) -> kh.Array:
    """Runs once for each camera's table, before the first frame."""
    positions = np.load(table)
    if positions.ndim != 3 or positions.shape[2] != 2:
        raise kh.InputError(f"{table}: a table is (height, width, 2), not {positions.shape}")
    return kh.to_device(positions, np.float32)


@kh.stage(static=True)
def undistort(frame: kh.Frame) -> None:
    height, width, _ = frame.setup.shape
    out = frame.new_image(width=width, height=height)
    kernels.remap(frame.image, frame.setup, out, threads=(width, height))
    frame.image = out
