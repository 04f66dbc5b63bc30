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
            if (dtype == dtypes::float16 && step.destination.dtype != dtypes::float16) {
                body.code.add(formatted("faults.note_half({});", values.back()));
            }
        }
        body.code.add(formatted("values[{}] = {};", unit, MemoryAccess::packed(dtype, values)));
    }
    text.add_function(
        "void", "gather",
        formatted("engine::Faults& faults, {}, int part, uint4* values", pixel_parameters), body);
}

/// A set is the `count` adjacent output channels that a lane has.
void add_finish_and_store(KernelText& text, const Layout& layout, const Step& step,
                          const DenseProblem& problem, std::int64_t count) {
    const auto& shape = problem.shape;
    const auto positions = [&](Indexer& indexer) {
        const auto set = indexer.variable("set", problem.output_tiles * 16 / count);
        return channels_at_pixel(indexer, shape, layout.graph[step.result].shape, set * count,
                                 count);
    };
    auto finish = text.body();
    for (int lane = 0; const auto& position : positions(finish.indexer)) {
        const auto is_real = finish.indexer.below(position[shape.channel_axis], shape.outputs);
        const auto sum = finish.code.define("float", formatted("values[{}]", lane));
        finish.code.add(formatted("values[{}] = {} ? {} : 0;", lane++, is_real.text(),
                                  finish.result(position, is_real, sum)));
    }
    text.add_function("void", "finish", formatted("{}, int set, float* values", pixel_parameters),
                      finish);

    auto store = text.body();
    std::vector<Lane> lanes;
    const auto stored = step.destination.padded[shape.channel_axis];
    for (const auto& position : positions(store.indexer)) {
        lanes.push_back({position, store.indexer.below(position[shape.channel_axis], stored),
                         formatted("values[{}]", lanes.size())});
    }
    store.memory.store(step.destination, lanes);
    text.add_function(
        "void", "store",
        formatted("engine::Faults& faults, {}, int set, const float* values", pixel_parameters),
        store);
}

} // namespace

DenseProblem dense_problem(const Layout& layout, const Step& step, const Target& target) {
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
    text.pointers = {step.weights, step.weights + 1};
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
        {"AHEAD", tiling.ahead},
    });
    // clang-format on
    if (problem.copies) {
        auto body = text.body();
        body.code.add(formatted("return {};", *input_address(body, layout, step, problem)));
        text.add_function("const void*", "address", formatted("{}, int part", pixel_parameters),
                          body);
    } else {
        add_gather(text, layout, step, problem);
    }
    add_finish_and_store(text, layout, step, problem, tiling.columns % 2 == 0 ? 8 : 4);
    auto code =
        std::move(text).finish("dense.cuh", "dense", tiling.blocks(problem), tiling.threads());
    code.shared_bytes = static_cast<unsigned>(tiling.shared_bytes(problem));
    return code;
}

} // namespace kernhost::engine
