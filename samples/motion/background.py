"""Background subtraction: reports the share of pixels that changed, and flags `moving`."""

import kernhost as kh

kernels = kh.SourceModule(r"""
#include <kernhost/image.cuh>

__global__ void subtract(kh::Image image, float* background, float rate, float threshold,
                         int* changed) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (!image.contains(x, y)) return;
    uchar3 c = image.rgb(x, y);
    float level = (c.x + c.y + c.z) / 3.f;
    float& known = background[y * image.width + x];
    if (known < 0) known = level;  // The first frame at this size.
    if (fabsf(level - known) > threshold) atomicAdd(changed, 1);
    known += rate * (level - known);
}

__global__ void judge(const int* changed, int pixels, float min_share, float* score, bool* moving) {
    *score = (float)*changed / pixels;
    *moving = *score >= min_share;
}
""")


@kh.stage(static=True)
def background(
    frame: kh.Frame, rate: float = 0.05, threshold: float = 25, min_share: float = 0.01
) -> None:
    size = frame.width, frame.height
    # Lasts across frames, for each source; it starts again from `fill` when the size changes.
    known = frame.state.array("background", size[::-1], "float32", fill=-1)
    changed, score = kh.zeros(1, "int32"), kh.empty(1, "float32")
    moving = frame.array("moving", 1, "bool")
    kernels.subtract(frame.image, known, rate, threshold, changed, threads=size)
    kernels.judge(changed, known.size, min_share, score, moving, threads=1)
    frame.report("motion", score)
