"""Blurs every detection of one class in the picture."""

import kernhost as kh

kernels = kh.SourceModule(r"""
#include <kernhost/image.cuh>

__global__ void blur(kh::Image sharp, kh::Image out, const float4* boxes, const int* class_ids,
                     const int* count, int wanted, int radius) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    bool inside = false;
    for (int row = 0; row < *count; ++row) {
        float4 b = boxes[row];
        inside |= class_ids[row] == wanted && x + 1 > b.x && x < b.z && y + 1 > b.y && y < b.w;
    }
    if (!inside || !out.contains(x, y)) return;

    int area = (2 * radius + 1) * (2 * radius + 1);
    int3 sum = make_int3(area / 2, area / 2, area / 2);
    for (int v = y - radius; v <= y + radius; ++v)
        for (int u = x - radius; u <= x + radius; ++u) {
            uchar3 c = sharp.rgb(min(max(u, 0), out.width - 1), min(max(v, 0), out.height - 1));
            sum = make_int3(sum.x + c.x, sum.y + c.y, sum.z + c.z);
        }
    out.set(x, y, make_uchar3(sum.x / area, sum.y / area, sum.z / area));
}
""")


@kh.stage(static=True)
def blur(frame: kh.Frame, label: str = "person", radius: int = 10) -> None:
    found = frame.detections
    if found is None:
        return
    labels = found.labels or ()
    if label not in labels:
        raise kh.InputError(f"the model has no class '{label}', only {', '.join(labels)}")
    sharp = frame.new_image()  # Threads read their neighbours, so not from what they write.
    for copy, plane in zip(sharp.planes, frame.planes, strict=True):
        copy[...] = plane
    kernels.blur(sharp, frame.image, found.boxes, found.class_ids, found.count,
                 labels.index(label), radius, threads=(frame.width, frame.height))  # fmt: skip
