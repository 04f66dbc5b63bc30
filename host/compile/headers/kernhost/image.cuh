// One kernel for every pixel format: take a kh::Image and pass frame.image.
#ifndef KERNHOST_IMAGE_CUH
#define KERNHOST_IMAGE_CUH

namespace kh {

enum Format : int { gray, rgb, bgr, nv12, yuv420p, yuv422p, yuv444p };
enum Color : int { bt601_limited, bt601_full, bt709_limited, bt709_full };

namespace detail {

// Integer arithmetic with 16 fraction bits, so that both devices give the same levels.
constexpr int one = 1 << 16;

// Rounds down, so callers add a half.
__device__ __forceinline__ unsigned char to_level(int scaled) {
#if __CUDA_ARCH__ >= 900 && __CUDACC_VER_MAJOR__ >= 12
    int level; // One instruction for both ends, which the compiler does not find by itself.
    asm("min.relu.s32 %0, %1, 255;" : "=r"(level) : "r"(scaled >> 16));
    __builtin_assume(level >= 0 && level <= 255);
    return (unsigned char)level;
#else
    return (unsigned char)min(max(scaled >> 16, 0), 255);
#endif
}

// A coefficient for each Color, from its BT.601 and BT.709 values and its limited-range gain.
#define KH_COEFFICIENT(color, bt601, bt709, limited_gain)                                          \
    ((color) == bt601_limited   ? int((bt601) * (limited_gain) * one + 0.5)                        \
     : (color) == bt601_full    ? int((bt601) * one + 0.5)                                         \
     : (color) == bt709_limited ? int((bt709) * (limited_gain) * one + 0.5)                        \
                                : int((bt709) * one + 0.5))

__device__ __forceinline__ int black_level(Color color) {
    return color == bt601_limited || color == bt709_limited ? 16 : 0;
}

__device__ __forceinline__ uchar3 yuv_to_rgb(Color color, int y, int u, int v) {
    const int gain = KH_COEFFICIENT(color, 1.0, 1.0, 255.0 / 219);
    const int v_red = KH_COEFFICIENT(color, 1.402, 1.5748, 255.0 / 224);
    const int u_green = -KH_COEFFICIENT(color, 0.344136, 0.187324, 255.0 / 224);
    const int v_green = -KH_COEFFICIENT(color, 0.714136, 0.468124, 255.0 / 224);
    const int u_blue = KH_COEFFICIENT(color, 1.772, 1.8556, 255.0 / 224);
    const int luma = y * gain + (one / 2 - black_level(color) * gain);
    u -= 128;
    v -= 128;
    return make_uchar3(to_level(luma + v * v_red), to_level(luma + u * u_green + v * v_green),
                       to_level(luma + u * u_blue));
}

__device__ __forceinline__ uchar3 rgb_to_yuv(Color color, uchar3 c) {
    const int y = c.x * KH_COEFFICIENT(color, 0.299, 0.2126, 219.0 / 255) +
                  c.y * KH_COEFFICIENT(color, 0.587, 0.7152, 219.0 / 255) +
                  c.z * KH_COEFFICIENT(color, 0.114, 0.0722, 219.0 / 255);
    const int u = (c.z - c.x) * KH_COEFFICIENT(color, 0.168736, 0.114572, 224.0 / 255) +
                  (c.z - c.y) * KH_COEFFICIENT(color, 0.331264, 0.385428, 224.0 / 255);
    const int v = (c.x - c.y) * KH_COEFFICIENT(color, 0.418688, 0.454153, 224.0 / 255) +
                  (c.x - c.z) * KH_COEFFICIENT(color, 0.081312, 0.045847, 224.0 / 255);
    const int neutral = 128 * one + one / 2;
    return make_uchar3(to_level(y + black_level(color) * one + one / 2), to_level(u + neutral),
                       to_level(v + neutral));
}

#undef KH_COEFFICIENT

} // namespace detail

// The host fills this in; its layout is that of ImageDescriptor in host/media/image.hpp.
struct Image {
    unsigned char* planes[3];
    int pitches[3];
    int width;
    int height;
    Format format;
    Color color;
    float pixel_aspect; // A pixel's width over its height when the picture is shown.

    // The width and height with square pixels. One side is stretched, and neither shrinks.
    __device__ __forceinline__ int2 shown_size() const {
        if (pixel_aspect > 1) return make_int2((int)rint(width * (double)pixel_aspect), height);
        if (pixel_aspect < 1 && pixel_aspect > 0) {
            return make_int2(width, (int)rint(height / (double)pixel_aspect));
        }
        return make_int2(width, height);
    }

    __device__ __forceinline__ bool contains(int x, int y) const {
        return x >= 0 && y >= 0 && x < width && y < height;
    }

    // The pixel as full-range red, green and blue in x, y and z. It must lie inside the picture.
    __device__ __forceinline__ uchar3 rgb(int x, int y) const {
        const unsigned char* row = planes[0] + (long long)y * pitches[0];
        if (format == gray) return make_uchar3(row[x], row[x], row[x]);
        if (format == kh::rgb) return make_uchar3(row[3 * x], row[3 * x + 1], row[3 * x + 2]);
        if (format == bgr) return make_uchar3(row[3 * x + 2], row[3 * x + 1], row[3 * x]);
        return detail::yuv_to_rgb(color, *at(0, x, y), *u_sample(x, y), *v_sample(x, y));
    }

    // Pixels that share chroma take it from the top left one, so that threads never race on it.
    __device__ __forceinline__ void set(int x, int y, uchar3 value) const {
        unsigned char* row = planes[0] + (long long)y * pitches[0];
        if (format == gray) {
            row[x] = detail::rgb_to_yuv(bt601_full, value).x;
        } else if (format == kh::rgb || format == bgr) {
            row[3 * x] = format == bgr ? value.z : value.x;
            row[3 * x + 1] = value.y;
            row[3 * x + 2] = format == bgr ? value.x : value.z;
        } else {
            const uchar3 yuv = detail::rgb_to_yuv(color, value);
            row[x] = yuv.x;
            if ((x & chroma_shift_x()) || (y & chroma_shift_y())) return;
            *u_sample(x, y) = yuv.y;
            *v_sample(x, y) = yuv.z;
        }
    }

private:
    __device__ __forceinline__ unsigned char* at(int plane, int x, int y) const {
        return planes[plane] + x + (long long)y * pitches[plane];
    }
    __device__ __forceinline__ int chroma_shift_x() const { return format != yuv444p; }
    __device__ __forceinline__ int chroma_shift_y() const {
        return format == nv12 || format == yuv420p;
    }
    __device__ __forceinline__ unsigned char* u_sample(int x, int y) const {
        return at(1, format == nv12 ? x & ~1 : x >> chroma_shift_x(), y >> chroma_shift_y());
    }
    __device__ __forceinline__ unsigned char* v_sample(int x, int y) const {
        if (format == nv12) return u_sample(x, y) + 1;
        return at(2, x >> chroma_shift_x(), y >> chroma_shift_y());
    }
};

} // namespace kh

#endif
