"""Crops the best detections on the device, classifies them as one batch, and adds a column."""

import kernhost as kh

kernels = kh.SourceModule(r"""
#include <kernhost/image.cuh>

__global__ void crop(kh::Image image, const float4* boxes, const int* count, float* crops,
                     int width, int height) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    int row = blockIdx.z;
    if (x >= width || y >= height || row >= *count) return;
    float4 b = boxes[row];
    int u = b.x + (b.z - b.x) * (x + 0.5f) / width, v = b.y + (b.w - b.y) * (y + 0.5f) / height;
    uchar3 c = image.contains(u, v) ? image.rgb(u, v) : make_uchar3(0, 0, 0);
    float* out = crops + (3 * row * height + y) * width + x;
    out[0] = c.x / 255.f, out[width * height] = c.y / 255.f, out[2 * width * height] = c.z / 255.f;
}

__global__ void pick(const float* logits, int crops, int classes, const int* count, int* column,
                     int* left_out) {
    int row = blockIdx.x * blockDim.x + threadIdx.x;
    if (row == 0) *left_out = max(*count - crops, 0);
    if (row >= min(*count, crops)) return;
    int best = 0;
    for (int c = 1; c < classes; ++c)
        if (logits[row * classes + c] > logits[row * classes + best]) best = c;
    column[row] = best;
}
""")


@kh.stage(static=True)
def classify_crops(frame: kh.Frame, column: str = "kind", max_crops: int = 16) -> None:
    found = frame.detections
    if found is None:  # The detector skipped this frame.
        return
    model = kh.model("classifier")
    height, width = (side or 224 for side in model.inputs[0].shape[2:])
    # The count stays on the device, so the batch is always full size; spare rows are ignored.
    crops = kh.zeros((max_crops, 3, height, width), "float32")
    kernels.crop(frame.image, found.boxes, found.count, crops, width, height,
                 threads=(width, height, max_crops))  # fmt: skip
    logits = model.run(crops)[0]

    picks = found.add_column(column, "int32", fill=-1, labels=model.labels)
    left_out = kh.empty(1, "int32")
    kernels.pick(logits, *logits.shape, found.count, picks, left_out, threads=max_crops)
    frame.report("not_classified", left_out)
