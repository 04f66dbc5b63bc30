"""Decodes a head of (4 + classes, anchors) into candidates for the shipped `nms` stage."""

import kernhost as kh

kernels = kh.SourceModule(r"""
__global__ void decode(const float* head, int anchors, int classes,
                       float4* boxes, float* scores, int* class_ids) {
    int a = blockIdx.x * blockDim.x + threadIdx.x;
    if (a >= anchors) return;
    int best = 0;
    for (int c = 1; c < classes; ++c)
        if (head[(4 + c) * anchors + a] > head[(4 + best) * anchors + a]) best = c;
    float x = head[a], y = head[anchors + a], w = head[2 * anchors + a], h = head[3 * anchors + a];
    boxes[a] = make_float4(x - w / 2, y - h / 2, x + w / 2, y + h / 2);
    scores[a] = head[(4 + best) * anchors + a];
    class_ids[a] = best;
}
""")


@kh.stage(static=True)
def decode(frame: kh.Frame) -> None:
    model = kh.model()
    head = frame[model.outputs[0].array]
    channels, anchors = head.shape
    out = frame.new_candidates(anchors, model.labels)
    kernels.decode(
        head, anchors, channels - 4, out.boxes, out.scores, out.class_ids, threads=anchors
    )
