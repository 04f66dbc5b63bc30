"""Pre-processing that stretches the picture to fill the model's input, with no padding."""

import kernhost as kh

kernels = kh.SourceModule(r"""
#include <kernhost/image.cuh>

__global__ void stretch(kh::Image image, float* tensor, int width, int height) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= width || y >= height) return;
    uchar3 c = image.rgb((2 * x + 1) * image.width / (2 * width),
                         (2 * y + 1) * image.height / (2 * height));
    tensor[(0 * height + y) * width + x] = c.x / 255.f;
    tensor[(1 * height + y) * width + x] = c.y / 255.f;
    tensor[(2 * height + y) * width + x] = c.z / 255.f;
}
""")


@kh.stage(static=True)
def stretch(frame: kh.Frame) -> None:
    wanted = kh.model().inputs[0]
    height, width = (side or 640 for side in wanted.shape[2:])
    tensor = frame.array(wanted.array, (3, height, width), "float32")
    kernels.stretch(frame.image, tensor, width, height, threads=(width, height))
    # From picture pixels to tensor pixels. NMS takes the boxes back through it.
    frame.transform = [[width / frame.width, 0, 0], [0, height / frame.height, 0]]
