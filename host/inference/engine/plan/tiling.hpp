#pragma once

#include "inference/engine/plan/layout.hpp"

// How a dense layer is shared out among blocks and warps. kernels/dense.cuh explains the terms.

namespace kernhost::engine {

/// What a layer's tilings have in common.
struct DenseProblem {
    DenseShape shape;
    Math math = Math::fused_floats;
    /// Of 32 bytes of input channels.
    int groups = 0;
    /// Of 16 output channels.
    int output_tiles = 0;
    int segments = 1;
    /// Whether the input's bytes are copied to shared memory as they are stored.
    bool copies = false;
    /// Whether one thread gathers all of a pixel's channels.
    bool gathers_pixels = false;
    int output_bytes = 2;
    /// Whether the kernel goes on with a 1 x 1 convolution, for which a block needs all channels.
    bool has_tail = false;
};

/// The segments of the layer's sum. They do not depend on the batch, so that results do not.
int segments_for(const DenseProblem& problem, const Target& target);

struct Tiling {
    int rows = 1;
    int columns = 1;
    int warps_down = 1;
    int warps_across = 1;
    int warps_along = 1;
    int tile_width = 16;
    int tile_height = 1;
    int chunk = 1;
    int stages = 1;
    /// The groups whose steps are written out, and the steps whose weights are asked for ahead.
    int round = 1;
    int ahead = 1;
    /// The blocks that must fit on a processor, which keeps the compiler sparing with registers.
    int resident = 1;
    /// Whether the next kernel may start once the sums are done, rather than when this one ends.
    bool releases_early = false;

    [[nodiscard]] int threads() const { return warps_down * warps_across * warps_along * 32; }
    [[nodiscard]] std::int64_t blocks(const DenseProblem& problem) const;
    /// From one row of the halo to the next, in units of 16 bytes.
    [[nodiscard]] std::int64_t row_pitch(const DenseProblem& problem) const;
    [[nodiscard]] std::int64_t shared_bytes(const DenseProblem& problem) const;
    /// About as many as a thread needs.
    [[nodiscard]] int registers(const DenseProblem& problem) const;
};

/// At least one and at most `count` tilings for a batch of `frames`, the likeliest to be fast
/// first.
std::vector<Tiling> likely_tilings(const DenseProblem& problem, const Target& target, int frames,
                                   std::size_t count);

} // namespace kernhost::engine
