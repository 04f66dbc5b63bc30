"""The stage that main.cpp embeds: it brightens the application's picture where its mask says."""

import kernhost as kh

kernels = kh.SourceModule(r"""
__global__ void brighten(unsigned char* luma, int pitch, int width, int height,
                         const unsigned char* mask, int amount) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= width || y >= height || !mask[y * width + x]) return;
    luma[y * pitch + x] = min(255, luma[y * pitch + x] + amount);
}
""")


@kh.stage
def brighten(frame: kh.Frame, amount: int = 20) -> None:
    luma, size = frame.planes[0], (frame.width, frame.height)
    kernels.brighten(luma, luma.strides[0], *size, kh.app.arrays["mask"], amount, threads=size)
    frame.meta["address"] = luma.ptr
    frame.meta["place"] = kh.app.functions["place_of"](frame.source)


def masked_pixels() -> int:
    """For the application to call."""
    return int(kh.app.arrays["mask"].numpy().sum())
