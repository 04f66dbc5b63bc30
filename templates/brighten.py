"""A stage to start from: one kernel that works on every pixel format."""

import kernhost as kh

kernels = kh.SourceModule(r"""
#include <kernhost/image.cuh>

__device__ unsigned char add(int level, int amount) { return min(max(level + amount, 0), 255); }

__global__ void brighten(kh::Image in, kh::Image out, int amount) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (!in.contains(x, y)) return;
    uchar3 c = in.rgb(x, y);
    out.set(x, y, make_uchar3(add(c.x, amount), add(c.y, amount), add(c.z, amount)));
}
""")


# static=True: the launches are recorded once and replayed without Python. Remove it to use
# frame.index, frame.meta or NumPy on every frame.
@kh.stage(static=True)
def brighten(frame: kh.Frame, amount: int = 20) -> None:
    out = frame.new_image()
    kernels.brighten(frame.image, out, amount, threads=(frame.width, frame.height))
    frame.image = out
