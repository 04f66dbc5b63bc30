"""Kernels that fill an array with random numbers.

Element `i` is draw `i / generators` of generator `i % generators`. A draw is a function of those
two numbers, so the results depend neither on the device nor on how the kernel is launched.
"""

import functools
from typing import Any

import numpy as np

import _kernhost

from .formulas import MAX_THREADS
from .layout import DType
from .program import Program, builtin
from .storage import Storage

# The rows of a generator's table, which has a column for each of its parallel generators.
SEED, SKIPPED, SEQUENCE, DIRECTIONS = range(4)

_PREAMBLE = """
typedef unsigned long long Bits;

// Philox4x32-10, from Salmon, Moraes, Dror and Shaw, "Parallel random numbers: as easy as 1, 2, 3".
__device__ ulonglong2 philox(Bits low, Bits high, Bits key) {
    unsigned c0 = low, c1 = low >> 32, c2 = high, c3 = high >> 32, k0 = key, k1 = key >> 32;
    for (int round = 0; round < 10; ++round, k0 += 0x9E3779B9u, k1 += 0xBB67AE85u) {
        const Bits p0 = Bits(c0) * 0xD2511F53u, p1 = Bits(c2) * 0xCD9E8D57u;
        c0 = unsigned(p1 >> 32) ^ c1 ^ k0;
        c1 = p1;
        c2 = unsigned(p0 >> 32) ^ c3 ^ k1;
        c3 = p0;
    }
    return make_ulonglong2(Bits(c0) << 32 | c1, Bits(c2) << 32 | c3);
}

// Points are taken in Gray code order.
__device__ Bits sobol(Bits point, const Bits* directions, unsigned step) {
    Bits value = 0;
    for (Bits gray = point ^ (point >> 1); gray != 0; gray >>= 1, directions += step) {
        if (gray & 1) value ^= *directions;
    }
    return value;
}

// The middle of one of the equal cells of (0, 1), so never 0 or 1.
__device__ float uniform(Bits bits, float) { return (unsigned(bits >> 41) + 0.5f) / (1 << 23); }
__device__ double uniform(Bits bits, double) { return ((bits >> 12) + 0.5) / (1ull << 52); }

// Abramowitz and Stegun's estimate 26.2.23, then two steps of Halley's method.
template <class T> __device__ T normal_quantile(T p) {
    const T tail = fmin(p, 1 - p), t = sqrt(-2 * log(tail));
    T x = (T(2.515517) + t * (T(0.802853) + t * T(0.010328))) /
          (1 + t * (T(1.432788) + t * (T(0.189269) + t * T(0.001308)))) - t;
    for (int step = 0; step < 2; ++step) {
        const T excess = erfc(-x * T(0.70710678118654752)) / 2 - tail;
        const T newton = excess * T(2.5066282746310005) * exp(x * x / 2);
        x -= newton / (1 + x * newton / 2);
    }
    return p < T(0.5) ? x : -x;
}

// Spends `u` on the outcomes' probabilities, outwards from the likeliest, until it runs out. For
// large means that takes too long, and a normal corrected for skew is as good.
__device__ double poisson(double mean, double u) {
    if (!(mean > 0)) return 0;
    if (mean > 4000) {
        const double z = normal_quantile(u);
        return floor(mean + sqrt(mean) * z + (z * z - 1) / 6 + 0.5);
    }
    const double mode = floor(mean);
    double up = exp(mode * log(mean) - mean - lgamma(mode + 1)), down = up;
    if ((u -= up) <= 0) return mode;
    for (double away = 1; up > 1e-20; ++away) {
        if ((u -= up *= mean / (mode + away)) <= 0) return mode + away;
        if (away <= mode && (u -= down *= (mode - away + 1) / mean) <= 0) return mode - away;
    }
    return mode;
}

// Box and Muller's method would spoil the even spread of quasi-random points.
template <class T> __device__ T normal(ulonglong2 bits, bool quasi, T) {
    if (quasi) return normal_quantile(uniform(bits.x, T()));
    return sqrt(-2 * log(T(uniform(bits.x, 0.0)))) * cos(T(2 * M_PI) * uniform(bits.y, T()));
}
"""

_BODY = """
    for (size_t i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) {{
        const Bits generator = i % generators;
        Bits draw = position + i / generators;
        ulonglong2 bits = {{0, 0}};
        if (!table) {{
            bits = philox(i, 0, position);
        }} else {{
            const Bits* own = (const Bits*)table + generator;
            const Bits seed = own[{SEED} * generators];
            draw += own[{SKIPPED} * generators];
            if (quasi) bits.x = seed ^ sobol(draw, own + {DIRECTIONS} * generators, generators);
            else bits = philox(draw, own[{SEQUENCE} * generators] << 32 | generator, seed);
        }}
        result[i] = {value};
    }}"""
_PLAIN = (
    "size_t n, const void* table, unsigned generators, Bits position, bool quasi, "
    "double mean, double spread"
)

# For each distribution, the kinds of dtype that it fills and the value of an element.
_DISTRIBUTIONS = {
    "uniform": ("f", "uniform(bits.x, T())"),
    "bits": ("iu", "T(bits.x >> (64 - 8 * sizeof(T)))"),
    "normal": ("f", "normal(bits, quasi, T())"),
    "log-normal": ("f", "exp(T(mean) + T(spread) * normal(bits, quasi, T()))"),
    "Poisson": ("iuf", "T(poisson(mean < 0 ? double(result[i]) : mean, uniform(bits.x, 0.0)))"),
}


@functools.cache
def _program(distribution: str, dtype: DType) -> Program:
    if distribution == "uniform" and dtype.kind in "iu":
        distribution = "bits"
    kinds, value = _DISTRIBUTIONS[distribution]
    if dtype.kind not in kinds or dtype == np.float16:
        raise NotImplementedError(f"there are no {distribution} random numbers of type {dtype}")
    result = builtin("result", dtype, is_written=True)
    rows = {"SEED": SEED, "SKIPPED": SKIPPED, "SEQUENCE": SEQUENCE, "DIRECTIONS": DIRECTIONS}
    body = f"typedef {result.ctype} T;" + _BODY.format(value=value, **rows)
    return Program("random_fill", [result], _PLAIN, body, _PREAMBLE)


def fill(
    result: Storage,
    distribution: str,
    table: Storage | None,
    position: int,
    stream: Any,
    *,
    quasi: bool = False,
    mean: float = 0,
    spread: float = 1,
) -> None:
    """Without a table, `position` is the seed. A negative Poisson mean means each element's own."""
    _kernhost.forbid_while_recording("draw random numbers, which would be the same in every frame")
    kernel, arguments = _program(distribution, result.dtype).bind([result])
    memory, generators = (None, 1) if table is None else (table._memory, table.shape[1])
    arguments += result.size, memory, generators, position, quasi, mean, spread
    kernel.run(min(result.size, MAX_THREADS), stream, *arguments)
