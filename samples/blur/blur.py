"""Blurs every detection of one class in the picture.

Wherever it cannot know that it has them all, it blurs the whole picture. Keep this stage outside
any `every:` or `when:` group, since a stage that is skipped hides nothing.
"""

import kernhost as kh

kernels = kh.SourceModule(r"""
#include <kernhost/image.cuh>

__global__ void blur(kh::Image sharp, kh::Image out, const float4* boxes, const int* class_ids,
                     const int* count, int capacity, int wanted, int radius) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    // With no detections, or with no room for more, someone may be anywhere.
    bool inside = !count || *count >= capacity;
    for (int row = 0; !inside && row < *count; ++row) {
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


def setup(radius: int) -> None:
    if radius < 1:
        raise kh.InputError(f"the param 'radius' must be at least 1, not {radius}")


def class_of(found: kh.Detections, label: str) -> int:
    if "track_id" in found.columns:
        raise kh.InputError("put blur before track, which leaves out whoever has just appeared")
    labels = found.labels or ()
    if label not in labels:
        raise kh.InputError(f"the model has no class '{label}', only {', '.join(labels)}")
    return labels.index(label)


@kh.stage(static=True)
def blur(frame: kh.Frame, label: str = "person", radius: int = 10) -> None:
    where: tuple[object, ...] = None, None, None, 0, 0  # The detector was skipped, or it failed.
    if (found := frame.detections) is not None:
        where = found.boxes, found.class_ids, found.count, found.capacity, class_of(found, label)
    sharp = frame.new_image()  # Threads read their neighbours, so not from what they write.
    for copy, plane in zip(sharp.planes, frame.planes, strict=True):
        copy[...] = plane
    kernels.blur(sharp, frame.image, *where, radius, threads=(frame.width, frame.height))
