"""Draws each detection's box, label and score on the picture."""

import unicodedata

import label_font
import numpy as np
from numpy.typing import NDArray

import kernhost as kh

_LABEL_LENGTH = 32
_BLOCKS_FOR_A_FRAME = 64

kernels = kh.SourceModule(
    r"""
#include <kernhost/image.cuh>

struct Rect {
    int x1, y1, x2, y2;
    __device__ bool contains(int x, int y) const { return x >= x1 && x < x2 && y >= y1 && y < y2; }
};

// What is drawn for one detection. Its edges are even, so that no chroma sample is split.
struct Mark {
    Rect outer, inner, tag;
    __device__ bool covers(int x, int y) const {
        return tag.contains(x, y) || (outer.contains(x, y) && !inner.contains(x, y));
    }
};

struct Captions {
    const unsigned char* names;  // A row for each class: its length, then its glyph numbers.
    int classes;
    bool scores;

    __device__ int name_length(int class_id) const {
        if (class_id >= 0 && class_id < classes) return names[class_id * LABEL_LENGTH];
        int digits = 1;
        for (int rest = class_id; rest >= 10; rest /= 10) ++digits;
        return digits;
    }
    __device__ int length(int class_id) const { return name_length(class_id) + (scores ? 5 : 0); }
    __device__ int glyph(int class_id, float score, int at) const {
        const int name = name_length(class_id);
        if (at >= name) {
            const int percent = min(max(__float2int_rn(score * 100), 0), 999);
            if (at == name || at == name + 2) return at == name ? 0 : '.' - ' ';
            return '0' - ' ' + percent / (at == name + 1 ? 100 : at == name + 3 ? 10 : 1) % 10;
        }
        if (class_id >= 0 && class_id < classes) return names[class_id * LABEL_LENGTH + 1 + at];
        int rest = max(class_id, 0);
        for (int place = name - 1; place > at; --place) rest /= 10;
        return '0' - ' ' + rest % 10;
    }
};

__device__ int even(float value, int limit) {
    return 2 * __float2int_rn(fminf(fmaxf(value, 0.f), (float)limit) / 2);
}

__device__ Mark mark_for(float4 box, const kh::Image& image, int line, int2 tag_size) {
    Mark mark;
    const Rect o = {even(box.x, image.width), even(box.y, image.height),
                    even(box.z, image.width), even(box.w, image.height)};
    mark.outer = o;
    mark.inner = {o.x1 + line, o.y1 + line, o.x2 - line, o.y2 - line};
    const int x = max(0, min(o.x1, (image.width - tag_size.x) & ~1));
    const int y = o.y1 >= tag_size.y ? o.y1 - tag_size.y : o.y1;
    mark.tag = {x, y, x + tag_size.x, y + tag_size.y};
    return mark;
}

// Hues a golden angle apart, dark enough for white text.
__device__ uchar3 color_for(int class_id) {
    const int hue = ((unsigned)class_id * 587u + 900u) % 1536u;
    int level[3];
    for (int k = 0; k < 3; ++k) {
        const int distance = abs((hue + 1536 - 512 * k) % 1536 - 768);
        level[k] = 20 + min(max(distance - 256, 0), 256) * (k == 1 ? 140 : 200) / 256;
    }
    return make_uchar3(level[0], level[1], level[2]);
}

// A pixel is painted only by the best detection that covers it, so threads never race.
__global__ void draw(const kh::Image* images, const int* counts, int capacity, const float4* boxes,
                     const float* scores, const int* class_ids, const unsigned char* names,
                     int classes, const unsigned char* glyphs, int2 cell, int thickness,
                     bool show_labels, bool show_scores) {
    const int frame = blockIdx.z, count = min(counts[frame], capacity);
    const kh::Image image = images[frame];
    const size_t first = (size_t)frame * capacity;
    boxes += first; scores += first; class_ids += first;
    const Captions captions = {names, classes, show_scores};
    const int zoom = 1 + min(image.width, image.height) / 900;
    const int line = thickness > 0 ? (thickness + 1) & ~1 : 2 * zoom;
    auto mark_at = [&](int row) {
        const int length = show_labels ? captions.length(class_ids[row]) : 0;
        return mark_for(boxes[row], image, line, make_int2(length * cell.x * zoom, cell.y * zoom));
    };

    for (int row = blockIdx.x; row < count; row += gridDim.x) {
        const Mark mark = mark_at(row);
        const Rect o = mark.outer;
        const int top = min(o.y1 + line, o.y2), bottom = max(o.y2 - line, top);
        const int left = min(o.x1 + line, o.x2), right = max(o.x2 - line, left);
        const Rect parts[5] = {mark.tag, {o.x1, o.y1, o.x2, top}, {o.x1, bottom, o.x2, o.y2},
                               {o.x1, top, left, bottom}, {right, top, o.x2, bottom}};
        for (int part = 0; part < 5; ++part) {
            const Rect r = parts[part];
            const int across = max(r.x2 - r.x1, 0), area = across * max(r.y2 - r.y1, 0);
            for (int at = threadIdx.x; at < area; at += blockDim.x) {
                const int u = at % across, v = at / across, x = r.x1 + u, y = r.y1 + v;
                bool mine = image.contains(x, y) && (part == 0 || !mark.tag.contains(x, y));
                for (int better = 0; mine && better < row; ++better) mine = !mark_at(better).covers(x, y);
                if (!mine) continue;

                uchar3 c = color_for(class_ids[row]);
                if (part == 0) {
                    const int glyph = captions.glyph(class_ids[row], scores[row], u / zoom / cell.x);
                    const int ink = glyphs[(glyph * cell.y + v / zoom) * cell.x + u / zoom % cell.x];
                    c = make_uchar3(c.x + (255 - c.x) * ink / 255, c.y + (255 - c.y) * ink / 255,
                                    c.z + (255 - c.z) * ink / 255);
                }
                image.set(x, y, c);
            }
        }
    }
}
""",
    options=[f"-DLABEL_LENGTH={_LABEL_LENGTH}"],
)


def glyph_numbers(labels: tuple[str, ...]) -> NDArray[np.uint8]:
    """The font is ASCII: accents are dropped, and other characters become question marks."""
    table = np.zeros((len(labels), _LABEL_LENGTH), np.uint8)
    for row, label in zip(table, labels, strict=True):
        bare = [c for c in unicodedata.normalize("NFKD", label) if not unicodedata.combining(c)]
        numbers = [ord(c if " " <= c <= "~" else "?") - ord(" ") for c in bare[: _LABEL_LENGTH - 1]]
        row[: 1 + len(numbers)] = [len(numbers), *numbers]
    return table


def setup(thickness: int) -> kh.Array:
    if not 0 <= thickness <= 1000:
        raise kh.InputError(f"the param 'thickness' must be from 0 to 1000, not {thickness}")
    return kh.to_device(label_font.GLYPHS)


@kh.stage(static=True, batch=True)
def draw(batch: kh.Batch, thickness: int = 0, labels: bool = True, scores: bool = True) -> None:
    """`thickness` is in pixels, rounded up to even; 0 suits it to the picture's size."""
    found = batch.detections
    if found is None:
        return
    glyphs: kh.Array = batch.setup
    names = kh.to_device(glyph_numbers(found.labels or ()))
    kernels.draw(batch.images, found.count, found.capacity, found.boxes, found.scores,
                 found.class_ids, names, len(names), glyphs, glyphs.shape[:0:-1], thickness,
                 labels, scores, grid=(_BLOCKS_FOR_A_FRAME, 1, len(batch)), block=256)  # fmt: skip
