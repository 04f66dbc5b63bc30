#pragma once

// Whether a candidate takes part. NaN and infinity come from a model that has overflowed.
__device__ inline bool takes_part(float score, float conf) {
    return (score > conf) & (score < INFINITY);
}

// Takes a point of the model's input back through the 2x3 transform `m`, which may be null.
// Products are rounded on their own, since a fused multiply-add would differ between devices.
__device__ inline float2 to_picture(float x, float y, const float* m) {
    if (!m) return make_float2(x, y);
    const float determinant = __fmul_rn(m[0], m[4]) - __fmul_rn(m[1], m[3]);
    const float u = x - m[2], v = y - m[5];
    return make_float2((__fmul_rn(u, m[4]) - __fmul_rn(v, m[1])) / determinant,
                       (__fmul_rn(v, m[0]) - __fmul_rn(u, m[3])) / determinant);
}

__device__ inline float clip(float value, int limit) {
    return fminf(fmaxf(value, 0.f), (float)limit);
}

__device__ inline float4 clip(float4 box, int width, int height) {
    return make_float4(clip(box.x, width), clip(box.y, height), clip(box.z, width),
                       clip(box.w, height));
}

// A box that holds nothing yet, for `with_point` to grow.
__device__ inline float4 no_box() { return make_float4(INFINITY, INFINITY, -INFINITY, -INFINITY); }

__device__ inline float4 with_point(float4 box, float2 point) {
    return make_float4(fminf(box.x, point.x), fminf(box.y, point.y), fmaxf(box.z, point.x),
                       fmaxf(box.w, point.y));
}

__device__ inline float area(float4 box) { return __fmul_rn(box.z - box.x, box.w - box.y); }

__device__ inline float shared_area(float4 a, float4 b) {
    return __fmul_rn(fmaxf(fminf(a.z, b.z) - fmaxf(a.x, b.x), 0.f),
                     fmaxf(fminf(a.w, b.w) - fmaxf(a.y, b.y), 0.f));
}

// The area that two boxes share, as a part of the area that they cover.
__device__ inline float overlap(float4 a, float4 b) {
    const float shared = shared_area(a, b);
    return shared > 0 ? shared / (area(a) + area(b) - shared) : 0;
}

// A row of the column `obb`.
struct TurnedBox {
    float x, y, width, height, angle;

    // Corners 0 to 3 go round the box.
    __device__ float2 corner(int number) const {
        const float along = number & 2 ? -width / 2 : width / 2;
        const float across = (number + 1) & 2 ? -height / 2 : height / 2;
        const float cosine = cosf(angle), sine = sinf(angle);
        return make_float2(x + along * cosine - across * sine, y + along * sine + across * cosine);
    }
};
