#pragma once

// Hues a golden angle apart, dark enough for white text.
__device__ inline uchar3 color_for(int id) {
    const int hue = ((unsigned)id * 587u + 900u) % 1536u;
    int level[3];
    for (int k = 0; k < 3; ++k) {
        const int distance = abs((hue + 1536 - 512 * k) % 1536 - 768);
        level[k] = 20 + min(max(distance - 256, 0), 256) * (k == 1 ? 140 : 200) / 256;
    }
    return make_uchar3(level[0], level[1], level[2]);
}

// How many times larger than on a small picture text and lines are drawn.
__device__ inline int zoom_for(int width, int height) { return 1 + min(width, height) / 900; }

// Even, so that a box's edge splits no chroma sample.
__device__ inline int line_width(int thickness, int zoom) {
    return thickness > 0 ? (thickness + 1) & ~1 : 2 * zoom;
}
