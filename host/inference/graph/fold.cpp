// Folds the primitives that only move elements, and hands the others on.

#include "inference/graph/elements.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <numeric>

namespace kernhost::graph {
namespace {

const std::byte* data_of(const Node& constant) { return constant.as<Constant>()->bytes->data(); }

template <class Word>
void copy_run(const std::byte* in, Run from, std::byte* out, Run to, std::int64_t count) {
    constexpr auto size = static_cast<std::int64_t>(sizeof(Word));
    for (std::int64_t at = 0; at < count; ++at) {
        std::memcpy(out + (to.offset + at * to.stride) * size,
                    in + (from.offset + at * from.stride) * size, size);
    }
}

/// Copies a block of this shape out of the Constant.
void copy(const Node& input, Layout from, std::byte* out, Layout to, const Shape& shape) {
    const auto copier = std::array{copy_run<std::uint8_t>, copy_run<std::uint16_t>,
                                   copy_run<std::uint32_t>, copy_run<std::uint64_t>}
                            .at(std::countr_zero(input.dtype.size));
    walk(shape, {std::move(from), std::move(to)},
         [&](std::int64_t count, std::span<const Run> runs) {
             copier(data_of(input), runs[0], out, runs[1], count);
         });
}

/// Where the elements of a Transpose, a Slice or an Expand are in its input.
Layout source_layout(const Node& node, const Node& input) {
    const auto plain = layout_of(input.shape);
    auto layout = plain;
    for (std::size_t axis = 0; axis < node.shape.size(); ++axis) {
        if (const auto* transpose = node.as<Transpose>()) {
            layout.strides[axis] = plain.strides[transpose->axes[axis]];
        } else if (const auto* slice = node.as<Slice>()) {
            layout.offset += slice->starts[axis] * plain.strides[axis];
            layout.strides[axis] *= slice->steps[axis];
        }
    }
    return layout;
}

void fold_concat(const Node& node, Operands inputs, std::byte* out) {
    const auto axis = node.as<Concat>()->axis;
    auto place = layout_of(node.shape);
    for (const auto* input : inputs) {
        copy(*input, layout_of(input->shape), out, place, input->shape);
        place.offset += input->shape[axis] * place.strides[axis];
    }
}

void fold_pad(const Node& node, const Node& input, std::byte* out) {
    const auto& pad = *node.as<Pad>();
    const auto size = node.dtype.size;
    store(&pad.value, 1, node.dtype, out);
    for (auto at = node.count() - 1; at > 0; --at) std::memcpy(out + at * size, out, size);
    auto place = layout_of(node.shape);
    place.offset = std::inner_product(pad.before.begin(), pad.before.end(), place.strides.begin(),
                                      std::int64_t{0});
    copy(input, layout_of(input.shape), out, place, input.shape);
}

void fold_take(const Node& node, Operands inputs, std::byte* out) {
    const auto& source = *inputs[0];
    const auto size = node.dtype.size;
    std::vector<Layout> layouts;
    for (const auto* positions : inputs.subspan(1)) layouts.push_back(layout_of(positions->shape));
    Shape positions(longest_run);
    Shape offsets;
    walk(node.shape, layouts, [&](std::int64_t count, std::span<const Run> runs) {
        offsets.assign(count, 0);
        for (std::size_t axis = 0; axis < runs.size(); ++axis) {
            const auto length = source.shape[axis];
            load(*inputs[axis + 1], runs[axis], count, positions.data());
            for (std::int64_t at = 0; at < count; ++at) {
                offsets[at] =
                    offsets[at] * length + std::clamp<std::int64_t>(positions[at], 0, length - 1);
            }
        }
        for (const auto offset : offsets)
            out = std::copy_n(data_of(source) + offset * size, size, out);
    });
}

/// How many steps of arithmetic each of the node's elements takes.
std::uint64_t steps_for_each(const Node& node, Operands inputs) {
    if (node.is<Convolution>()) return inputs[1]->count() / node.shape[1];
    if (node.is<Pool>()) return node.as<Pool>()->window.taps();
    if (node.is<MatMul>()) return inputs[0]->shape.back();
    if (node.is<Reduce>()) return inputs[0]->shape[node.as<Reduce>()->axis];
    if (node.is<Suppress>()) return inputs[1]->shape.back();
    if (node.is<TopK>()) {
        const std::uint64_t length = inputs[0]->shape.back();
        return length * std::bit_width(length) / node.shape.back();
    }
    return node.is<Take>() ? inputs.size() : 0;
}

template <class Number> std::vector<Number> all_elements(const Node& node) {
    std::vector<Number> values(node.count());
    if (node.is<Iota>()) {
        std::iota(values.begin(), values.end(), 0);
    } else {
        load(node, {}, node.count(), values.data());
    }
    return values;
}

} // namespace

std::uint64_t folding_cost(const Node& node, Operands inputs) {
    if (node.is<Reshape>()) return 0;
    constexpr std::uint64_t plenty = 1ULL << 32;
    return node.count() * (node.dtype.size + std::min(steps_for_each(node, inputs), plenty));
}

Constant folded(const Node& node, Operands inputs) {
    if (node.is<Reshape>()) return *inputs[0]->as<Constant>();
    auto bytes = std::make_shared<std::vector<std::byte>>(node.count() * node.dtype.size);
    auto* out = bytes->data();
    auto* floats = reinterpret_cast<float*>(out);
    auto* positions = reinterpret_cast<std::int64_t*>(out);
    if (node.is<Transpose, Slice, Expand>()) {
        copy(*inputs[0], source_layout(node, *inputs[0]), out, layout_of(node.shape), node.shape);
    }
    if (node.is<Iota>()) std::iota(positions, positions + node.count(), 0);
    if (node.is<Pointwise>()) fold_pointwise(node, inputs, out);
    if (node.is<Concat>()) fold_concat(node, inputs, out);
    if (node.is<Pad>()) fold_pad(node, *inputs[0], out);
    if (node.is<Take>()) fold_take(node, inputs, out);
    if (node.is<Reduce>()) fold_reduce(node, *inputs[0], out);
    if (node.is<Convolution>()) fold_convolution(node, inputs, floats);
    if (node.is<Pool>()) fold_pool(node, *inputs[0], floats);
    if (node.is<MatMul>()) fold_product(node, inputs, floats);
    if (node.is<TopK>()) fold_top(node, *inputs[0], positions);
    if (node.is<Suppress>()) fold_suppress(node, inputs, positions);
    return {std::move(bytes)};
}

std::vector<std::int64_t> integers_of(const Node& constant) {
    return all_elements<std::int64_t>(constant);
}

std::vector<float> floats_of(const Node& constant) { return all_elements<float>(constant); }

} // namespace kernhost::graph
