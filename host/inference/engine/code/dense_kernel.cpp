#include "inference/engine/code/dense_kernel.hpp"

#include <array>

namespace kernhost::engine {
namespace {

/// A gathered pixel of at most this many groups is one thread's, which then needs no divisions.
constexpr int most_gathered_groups = 10;
constexpr std::string_view pixel_parameters = "int image, int y, int x";

/// The elements in a part, which is 16 bytes.
std::int64_t part_size(const DenseProblem& problem) {
    return 16 / static_cast<std::int64_t>(operand_type(problem.math).size);
}

std::int64_t part_count(const DenseProblem& problem) {
    return divided_up(problem.shape.inputs, part_size(problem));
}

/// The positions of `count` channels from `first` on, at the function's pixel in this tensor.
std::vector<Position> channels_at_pixel(Indexer& indexer, const DenseShape& dense, Shape shape,
                                        const Index& first, std::int64_t count) {
    shape[dense.channel_axis] = 1;
    auto position =
        dense.is_one_row
            ? indexer.unflattened(indexer.variable("x", dense.width), shape)
            : Position{indexer.variable("image", shape[0]), 0, indexer.variable("y", shape[2]),
                       indexer.variable("x", shape[3])};
    std::vector<Position> positions;
    for (std::int64_t channel = 0; channel < count; ++channel) {
        position[dense.channel_axis] = first + channel;
        positions.push_back(position);
    }
    return positions;
}

std::optional<std::string> input_address(Evaluator& body, const Layout& layout, const Step& step,
                                         const DenseProblem& problem) {
    const auto input = layout.graph[step.layer].inputs[0];
    const auto& shape = problem.shape;
    const auto size = part_size(problem), parts = part_count(problem);
    // The last part may go on into zeros, which only the input's own storage has.
    const auto& home = layout.homes[input];
    if (parts * size != (home ? home->padded[shape.channel_axis] : shape.inputs)) return {};
    const auto first = body.indexer.variable("part", parts) * size;
    return body.address(
        input, channels_at_pixel(body.indexer, shape, layout.graph[input].shape, first, size),
        operand_type(problem.math));
}

void add_gather(KernelText& text, const Layout& layout, const Step& step,
                const DenseProblem& problem) {
    auto body = text.body();
    const auto input = layout.graph[step.layer].inputs[0];
    const auto& shape = problem.shape;
    const auto dtype = operand_type(problem.math);
    const auto size = part_size(problem), parts = part_count(problem);
    for (std::int64_t unit = 0; unit < (problem.gathers_pixels ? parts : 1); ++unit) {
        const auto part = problem.gathers_pixels ? unit : body.indexer.variable("part", parts);
        std::vector<std::string> values;
        for (const auto& position :
             channels_at_pixel(body.indexer, shape, layout.graph[input].shape, part * size, size)) {
            const auto is_real = body.indexer.below(position[shape.channel_axis], shape.inputs);
            values.push_back(
                body.code.define("float", formatted("{} ? {} : 0", is_real.text(),
                                                    body.value(input, position, is_real))));
            // An activation could turn an infinite sum into a plausible value.
            body.code.add(MemoryAccess::watched(dtype, values.back()));
        }
        body.code.add(formatted("values[{}] = {};", unit, MemoryAccess::packed(dtype, values)));
    }
    text.add_function(
        "void", "gather",
        formatted("engine::Faults& faults, {}, int part, uint4* values", pixel_parameters), body);
}

/// The lanes of a set, which is the `count` adjacent output channels that a thread has.
std::vector<Position> set_positions(Indexer& indexer, const DenseProblem& problem,
                                    const Shape& shape, std::int64_t count) {
    const auto set = indexer.variable("set", problem.output_tiles * 16 / count);
    return channels_at_pixel(indexer, problem.shape, shape, set * count, count);
}

void add_finish(KernelText& text, std::string_view name, const Layout& layout, const Step& step,
                const DenseProblem& problem, std::int64_t count) {
    const auto& shape = layout.graph[step.result].shape;
    const auto axis = problem.shape.channel_axis;
    auto body = text.body_for(step);
    for (int lane = 0; const auto& position : set_positions(body.indexer, problem, shape, count)) {
        const auto is_real = body.indexer.below(position[axis], shape[axis]);
        const auto sum = body.code.define("float", formatted("values[{}]", lane));
        body.code.add(formatted("values[{}] = {} ? {} : 0;", lane++, is_real.text(),
                                body.result(position, is_real, sum)));
    }
    text.add_function("void", name, formatted("{}, int set, float* values", pixel_parameters),
                      body);
}

void add_store(KernelText& text, const Layout& layout, const Step& step,
               const DenseProblem& problem, std::int64_t count) {
    const auto axis = problem.shape.channel_axis;
    auto body = text.body();
    std::vector<Lane> lanes;
    for (const auto& position :
         set_positions(body.indexer, problem, layout.graph[step.result].shape, count)) {
        lanes.push_back({position,
                         body.indexer.below(position[axis], step.destination.padded[axis]),
                         formatted("values[{}]", lanes.size())});
    }
    // Only a product's result, such as a masked score, may be meant to be infinite.
    body.memory.store(step.destination, lanes, layout.graph[step.layer].is<graph::Convolution>());
    text.add_function(
        "void", "store",
        formatted("engine::Faults& faults, {}, int set, const float* values", pixel_parameters),
        body);
}

} // namespace

DenseProblem dense_problem(const Layout& layout, const Step& step, const Target& target) {
    if (step.front) {
        auto problem = dense_problem(layout, *step.front, target);
        problem.output_bytes = static_cast<int>(step.destination.dtype.size);
        problem.has_tail = true;
        return problem;
    }
    DenseProblem problem{.shape = DenseShape(layout.graph, step.layer), .math = step.math};
    problem.groups = static_cast<int>(divided_up(part_count(problem), 2));
    problem.output_tiles = static_cast<int>(divided_up(problem.shape.outputs, 16));
    problem.output_bytes = static_cast<int>(step.destination.dtype.size);
    KernelText trial(layout, step);
    auto body = trial.body();
    problem.copies = input_address(body, layout, step, problem).has_value();
    problem.gathers_pixels =
        !problem.copies && problem.shape.is_one_row &&
        problem.shape.inputs <= most_gathered_groups * 16 &&
        layout.graph[layout.graph[step.layer].inputs[0]].is<graph::Concat>() &&
        layout.adjacent_axis(layout.graph[step.layer].inputs[0]) != problem.shape.channel_axis;
    problem.segments = segments_for(problem, target);
    return problem;
}

KernelCode dense_kernel(const Layout& layout, const Step& step, const DenseProblem& problem,
                        const Tiling& tiling) {
    constexpr std::array maths{"fused_floats", "tf32_mma", "half_mma_by_8", "half_mma_by_16"};
    const auto& shape = problem.shape;
    const auto& window = shape.window;
    KernelText text(layout, step);
    const auto& front = step.front ? *step.front : step;
    text.pointers = {front.weights, front.weights + 1};
    if (step.front) text.pointers.insert(text.pointers.end(), {step.weights, step.weights + 1});
    text.add_member(formatted("static constexpr engine::Math MATH = engine::{};",
                              std::string_view(maths.at(static_cast<std::size_t>(problem.math)))));
    const bool tiles_fit =
        tiling.tile_width * tiling.tile_height == tiling.warps_down * tiling.rows * 16 &&
        shape.output_width % tiling.tile_width == 0 &&
        shape.output_height % tiling.tile_height == 0;
    // clang-format off
    text.add_sizes({
        {"IMAGES", shape.images}, {"HEIGHT", shape.height}, {"WIDTH", shape.width},
        {"OUTPUT_HEIGHT", shape.output_height}, {"OUTPUT_WIDTH", shape.output_width},
        {"KERNEL_HEIGHT", window.size[0]}, {"KERNEL_WIDTH", window.size[1]},
        {"STRIDE_DOWN", window.stride[0]}, {"STRIDE_ACROSS", window.stride[1]},
        {"DILATION_DOWN", window.dilation[0]}, {"DILATION_ACROSS", window.dilation[1]},
        {"PADDING_TOP", window.padding[0]}, {"PADDING_LEFT", window.padding[1]},
        {"PARTS", part_count(problem)}, {"GROUPS", problem.groups}, {"SEGMENTS", problem.segments},
        {"OUTPUT_TILES", problem.output_tiles}, {"COPIES", problem.copies},
        {"ITEM_UNITS", problem.gathers_pixels ? 2 * problem.groups : 1},
        {"ROWS", tiling.rows}, {"COLUMNS", tiling.columns}, {"WARPS_DOWN", tiling.warps_down},
        {"WARPS_ACROSS", tiling.warps_across}, {"WARPS_ALONG", tiling.warps_along},
        {"TILE_WIDTH", tiling.tile_width}, {"TILE_HEIGHT", tiling.tile_height},
        {"TILES_FIT", tiles_fit}, {"ROW_PITCH", tiling.row_pitch(problem)},
        {"CHUNK", tiling.chunk}, {"STAGES", tiling.stages}, {"ROUND", tiling.round},
        {"AHEAD", tiling.ahead}, {"RELEASES_EARLY", tiling.releases_early}, {"HAS_TAIL", problem.has_tail},
    });
    // clang-format on
    if (problem.copies) {
        auto body = text.body();
        body.code.add(formatted("return {};", *input_address(body, layout, front, problem)));
        text.add_function("const void*", "address", formatted("{}, int part", pixel_parameters),
                          body);
    } else {
        add_gather(text, layout, front, problem);
    }
    const std::int64_t set_size = tiling.columns % 2 == 0 ? 8 : 4;
    if (step.front) add_finish(text, "finish_front", layout, front, problem, set_size);
    add_finish(text, "finish", layout, step, problem, set_size);
    add_store(text, layout, step, problem, set_size);
    auto code = std::move(text).finish("dense.cuh", "dense", tiling.blocks(problem),
                                       tiling.threads(), tiling.resident);
    code.shared_bytes = static_cast<unsigned>(tiling.shared_bytes(problem));
    return code;
}

} // namespace kernhost::engine
