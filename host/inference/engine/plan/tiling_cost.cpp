#include "inference/engine/plan/tiling_cost.hpp"

#include <algorithm>
#include <cmath>

// The factors are fitted to the times of about 2,500 tilings of YOLOv8's layers on an H100. Those
// for arithmetic in floats are counted from the kernel's instructions instead.

namespace kernhost::engine {

double estimated_cycles(const DenseProblem& problem, const Tiling& tiling, const Target& target,
                        int frames) {
    const auto& shape = problem.shape;
    const bool in_floats = problem.math == Math::fused_floats;
    const double warps = tiling.threads() / 32.0, team = warps / tiling.warps_along;
    const double rows = tiling.rows, columns = tiling.columns, tiles = rows * columns;
    const double steps =
        problem.groups * shape.window.taps() + (problem.has_tail ? problem.output_tiles : 0);
    const double own_steps = steps / tiling.warps_along, other_warps = tiling.warps_along - 1;
    const double chunks = static_cast<double>(problem.groups) / tiling.chunk;
    const double halo_bytes =
        shape.halo(0, tiling.tile_height) * shape.halo(1, tiling.tile_width) * problem.groups * 32;
    const double outputs = team * tiles * 256, finishes = problem.has_tail ? 2 : 1;
    const double turns = tiling.warps_along < problem.segments ? problem.segments : 0;
    const double blocks =
        std::ceil(static_cast<double>(tiling.blocks(problem) * frames) / target.processors);
    const double at_once = std::min<double>(blocks, tiling.resident);

    // The cycles for which one block keeps each of a processor's units busy.
    const double arithmetic = steps * team * tiles * (in_floats ? 18 : 2.4);
    const double loads =
        steps * team * (in_floats ? 4 * rows + 8 * columns : 2.8 * (rows + columns)) +
        halo_bytes / 67 + outputs / (tiling.columns % 2 == 0 ? 18 : 9) + other_warps * outputs / 12;
    const double transfers = halo_bytes / 40 + outputs * problem.output_bytes / 19 +
                             steps * tiling.warps_across * columns * 1.8;
    const double instructions = halo_bytes / (problem.copies ? 200 : 67) + finishes * outputs / 8 +
                                warps * 12.5 + turns * outputs / 64;
    const double busiest = std::max({arithmetic, loads, transfers, instructions});
    // A processor has four parts, and the one with the most warps ends last.
    const double unevenness = std::ceil(at_once * warps / 4) * 4 / (at_once * warps) - 1;
    const double work = (0.75 * busiest + 0.25 * (arithmetic + loads + transfers + instructions)) *
                        (1 + 0.32 * unevenness);

    // The cycles for which a wave of blocks waits.
    const double first_bytes = halo_bytes / chunks * std::max(tiling.stages - 1, 1) * at_once;
    const double waits = 630 + own_steps * std::max(tiles * (in_floats ? 50 : 9.2), 28.5) +
                         (own_steps / tiling.ahead - 1) * 137 + (chunks - 1) * 123 / tiling.stages +
                         halo_bytes / warps / 16 + first_bytes / 210 +
                         tiles * (finishes * 79 + other_warps * 15);
    return blocks * work + std::ceil(blocks / tiling.resident) * waits;
}

} // namespace kernhost::engine
