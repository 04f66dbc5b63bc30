#include "inference/engine/plan/tiling.hpp"

#include "inference/engine/plan/tiling_cost.hpp"

#include <algorithm>
#include <numeric>

namespace kernhost::engine {
namespace {

constexpr int most_warps = 16;

int experiment(const char* name, int usual) {
    const auto text = environment_variable(name);
    return text ? std::stoi(*text) : usual;
}

std::vector<int> divisors(int number, int largest) {
    std::vector<int> found;
    for (int each = 1; each <= std::min(number, largest); ++each) {
        if (number % each == 0) found.push_back(each);
    }
    return found;
}

/// Sets the width and height that cover the output with the fewest tiles, and the least halo.
void shape_tile(Tiling& tiling, const DenseShape& shape) {
    const int pixels = tiling.warps_down * tiling.rows * 16;
    tiling.tile_width = pixels;
    if (shape.is_one_row) return;
    auto least = std::numeric_limits<double>::infinity();
    for (int width = 1; width <= std::min<std::int64_t>(pixels, shape.output_width); ++width) {
        const auto down = divided_up(shape.output_height, pixels / width);
        const auto height = divided_up(shape.output_height, down);
        const double halo = shape.halo(0, height) * shape.halo(1, width);
        const double work = divided_up(shape.output_width, width) * down *
                            (pixels * shape.window.taps() + halo * (width % 8 == 0 ? 2 : 2.2));
        if (work >= least) continue;
        least = work;
        tiling.tile_width = width;
        tiling.tile_height = static_cast<int>(height);
    }
}

/// Sets how far weights are asked for ahead, within about `registers`.
void look_ahead(Tiling& tiling, const DenseProblem& problem, int registers) {
    const auto taps = static_cast<int>(problem.shape.window.taps());
    const int wanted = std::max(2, registers / (4 * tiling.columns));
    const int groups =
        std::gcd(tiling.chunk / tiling.warps_along, problem.groups / problem.segments);
    for (const int round : divisors(groups, std::max(1, std::max(wanted, 4) / taps))) {
        tiling.round = round;
    }
    if (problem.math != Math::fused_floats) {
        tiling.ahead = divisors(tiling.round * taps, std::max(wanted, 3)).back();
    }
}

void add_with_chunks(std::vector<Tiling>& tilings, Tiling tiling, const DenseProblem& problem,
                     const Target& target) {
    const bool takes_all = tiling.warps_along > 1 || problem.gathers_pixels;
    for (const int chunk : divisors(problem.groups, problem.groups)) {
        if (takes_all && chunk != problem.groups) continue;
        tiling.chunk = chunk;
        for (const int stages : {1, 2, 3}) {
            const int chunks = problem.groups / chunk;
            if ((stages == 1) != (chunks == 1) || stages > chunks) continue;
            tiling.stages = stages;
            if (tiling.shared_bytes(problem) > target.shared_bytes) continue;
            for (const int registers : {24, 72}) {
                const auto before = std::pair(tiling.round, tiling.ahead);
                look_ahead(tiling, problem, registers);
                if (registers == 24 || before != std::pair(tiling.round, tiling.ahead)) {
                    tilings.push_back(tiling);
                }
            }
        }
    }
}

std::vector<Tiling> possible_tilings(const DenseProblem& problem, const Target& target) {
    std::vector<Tiling> tilings;
    for (const int rows : {1, 2, 3, 4, 5}) {
        for (const int down : {1, 2, 4, 8}) {
            Tiling tiling{.rows = rows, .warps_down = down};
            shape_tile(tiling, problem.shape);
            for (const int across : divisors(problem.output_tiles, 8)) {
                for (const int columns : divisors(problem.output_tiles / across, 5)) {
                    tiling.warps_across = across;
                    tiling.columns = columns;
                    for (const int along : std::set{1, problem.segments}) {
                        tiling.warps_along = along;
                        if (tiling.threads() > most_warps * 32) continue;
                        add_with_chunks(tilings, tiling, problem, target);
                    }
                }
            }
        }
    }
    return tilings;
}

} // namespace

int segments_for(const DenseProblem& problem, const Target& target) {
    const auto& shape = problem.shape;
    const auto warps = divided_up(shape.images * shape.output_height * shape.output_width, 16) *
                       problem.output_tiles;
    int segments = 1;
    for (const int each : divisors(problem.groups, experiment("X_SEGMENTS", 8))) {
        const bool has_room = warps * each <= target.processors * experiment("X_WARPS", 16);
        const auto steps = problem.groups / each * shape.window.taps();
        if (has_room && steps >= experiment("X_STEPS", 6) && !problem.gathers_pixels)
            segments = each;
    }
    return segments;
}

std::int64_t Tiling::blocks(const DenseProblem& problem) const {
    const auto& shape = problem.shape;
    return shape.images * divided_up(shape.output_height, tile_height) *
           divided_up(shape.output_width, tile_width) * problem.output_tiles /
           (warps_across * columns);
}

std::int64_t Tiling::row_pitch(const DenseProblem& problem) const {
    const auto& stride = problem.shape.window.stride;
    const auto pixel = 2 * chunk + 1;
    const auto least = rounded_up(problem.shape.halo(1, tile_width), stride[1]) * pixel;
    // Eight pixels that go on into the next row should still lie in different banks.
    for (auto pitch = least; tile_width % 8 != 0 && pitch < least + 8; ++pitch) {
        if ((pitch * stride[0] - tile_width * pixel) % 8 == 0) return pitch;
    }
    return least;
}

std::int64_t Tiling::shared_bytes(const DenseProblem& problem) const {
    const auto halos = stages * problem.shape.halo(0, tile_height) * row_pitch(problem) * 16;
    const auto sums = (warps_along - 1) * warps_down * warps_across * rows * columns * 256 * 4;
    return std::max<std::int64_t>(halos, sums);
}

std::string Tiling::description() const {
    return formatted("{}x{} pixels by {} channels in {}", tile_width, tile_height,
                     warps_across * columns * 16, counted(threads() / 32, "warp"));
}

std::vector<Tiling> likely_tilings(const DenseProblem& problem, const Target& target, int frames,
                                   std::size_t count) {
    std::multimap<double, Tiling> by_cost;
    for (const auto& tiling : possible_tilings(problem, target)) {
        by_cost.emplace(estimated_cycles(problem, tiling, target, frames), tiling);
    }
    // Tilings that differ only in their details would crowd out the others.
    std::vector<Tiling> chosen;
    for (const auto& [cost, tiling] : by_cost) {
        const auto is_alike = [&](const Tiling& other) {
            const auto outline = [](const Tiling& each) {
                return std::tie(each.rows, each.columns, each.warps_down, each.warps_across,
                                each.warps_along);
            };
            return outline(other) == outline(tiling);
        };
        if (std::ranges::count_if(chosen, is_alike) <= std::ssize(chosen) / 8)
            chosen.push_back(tiling);
        if (chosen.size() == count) break;
    }
    return chosen;
}

} // namespace kernhost::engine
