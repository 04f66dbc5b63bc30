#include "inference/engine/plan/tiling_cost.hpp"

#include <algorithm>
#include <cmath>

namespace kernhost::engine {

double estimated_cycles(const DenseProblem& problem, const Tiling& tiling, const Target& target,
                        int frames) {
    const auto& shape = problem.shape;
    const bool in_floats = problem.math == Math::fused_floats;
    const double warps = tiling.threads() / 32.0, team = warps / tiling.warps_along;
    const double rows = tiling.rows, columns = tiling.columns, tiles = rows * columns;
    const double steps = problem.groups * shape.window.taps(), own = steps / tiling.warps_along;
    const double chunks = static_cast<double>(problem.groups) / tiling.chunk;
    const double halo =
        shape.halo(0, tiling.tile_height) * shape.halo(1, tiling.tile_width) * problem.groups * 32;
    const double outputs = team * tiles * 256;
    const bool takes_turns = tiling.warps_along < problem.segments;

    const double registers = 32 + tiles * (takes_turns ? 16 : 8) + rows * (in_floats ? 10 : 4) +
                             tiling.ahead * columns * 4;
    const double allowed = std::min(255.0, 65536 / (std::ceil(warps / 4) * 128));
    const double resident = std::max(
        1.0, std::floor(std::min({target.shared_bytes_of_a_processor() /
                                      (static_cast<double>(tiling.shared_bytes(problem)) + 1024),
                                  2048 / (registers * warps), 48 / warps, 24.0})));

    // The cycles for which one block keeps each of a processor's units busy.
    const double arithmetic = steps * team * tiles * (in_floats ? 18 : 3.4);
    const double loads =
        steps * team * (in_floats ? 4 * rows + 8 * columns : 4 * (rows + columns)) + halo / 64 +
        outputs / (tiling.columns % 2 == 0 ? 32 : 16) + (tiling.warps_along - 1) * outputs / 16;
    const double transfers =
        (halo + outputs * problem.output_bytes + steps * tiling.warps_across * columns * 400) / 40;
    const double instructions = (halo / 512 * (problem.copies ? 20 : 60) + outputs / 32 * 9 +
                                 warps * 80 + steps * team * (2 * tiles + rows + columns) +
                                 (takes_turns ? problem.segments * outputs / 16 : 0)) /
                                4;
    const double busiest = std::max({arithmetic, loads, transfers, instructions});
    const double work = busiest + 0.3 * (arithmetic + loads + transfers + instructions - busiest);

    // The cycles for which it waits, which other blocks may fill.
    const double waits = 900 + own * std::max(tiles * (in_floats ? 70 : 14), 34.0) +
                         (own / tiling.ahead - 1) * 150 + (chunks - 1) * 400 / tiling.stages +
                         halo / 512 / warps * 25 + tiles * 120;

    const double each =
        std::ceil(static_cast<double>(tiling.blocks(problem) * frames) / target.processors);
    const double cycles = each * work + waits * std::max(1.0, each / resident) * 0.7;
    return registers > allowed ? cycles * 10 : cycles;
}

} // namespace kernhost::engine
