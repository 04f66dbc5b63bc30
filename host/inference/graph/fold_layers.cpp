// Folds the primitives that have kernels of their own. Few models apply them to constants.

#include "inference/graph/elements.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace kernhost::graph {
namespace {

template <class Element> const Element* data_of(const Node& constant) {
    return constant.as<Constant>()->as<Element>().data();
}

/// For each tap of the window, combines every output of one channel with the input under the tap.
template <class Combine>
void slide(const Window& window, const Shape& from, const float* in, const Shape& to, float* out,
           const Combine& combine) {
    const auto step = window.stride[1];
    for (std::int64_t tap = 0; tap < window.taps(); ++tap) {
        const auto top = tap / window.size[1] * window.dilation[0] - window.padding[0];
        const auto left = tap % window.size[1] * window.dilation[1] - window.padding[1];
        const auto first = std::max<std::int64_t>((step - 1 - left) / step, 0);
        const auto end = std::min((from[3] - left + step - 1) / step, to[3]);
        for (std::int64_t y = 0; y < to[2]; ++y) {
            const auto row = top + y * window.stride[0];
            if (row < 0 || row >= from[2]) continue;
            for (auto x = first; x < end; ++x) {
                combine(out[y * to[3] + x], in[row * from[3] + left + x * step], tap);
            }
        }
    }
}

float overlap_of(const float* a, const float* b) {
    const auto shared = [&](int axis) {
        return std::max(std::min(a[axis + 2], b[axis + 2]) - std::max(a[axis], b[axis]), 0.F);
    };
    const auto area = [](const float* box) { return (box[2] - box[0]) * (box[3] - box[1]); };
    const auto both = shared(0) * shared(1);
    return both > 0 ? both / (area(a) + area(b) - both) : 0;
}

} // namespace

void fold_convolution(const Node& node, Operands inputs, float* out) {
    const auto& [window, groups] = *node.as<Convolution>();
    const auto& from = inputs[0]->shape;
    const auto& to = node.shape;
    const auto depth = from[1] / groups;
    for (std::int64_t plane = 0; plane < to[0] * to[1]; ++plane, out += to[2] * to[3]) {
        const auto output = plane % to[1];
        const auto first = plane / to[1] * from[1] + output / (to[1] / groups) * depth;
        std::fill_n(out, to[2] * to[3], data_of<float>(*inputs[2])[output]);
        for (std::int64_t channel = 0; channel < depth; ++channel) {
            const auto* in = data_of<float>(*inputs[0]) + (first + channel) * from[2] * from[3];
            const auto* taps =
                data_of<float>(*inputs[1]) + (output * depth + channel) * window.taps();
            slide(window, from, in, to, out,
                  [&](float& sum, float value, std::int64_t tap) { sum += value * taps[tap]; });
        }
    }
}

void fold_pool(const Node& node, const Node& input, float* out) {
    const auto& [window, reduction] = *node.as<Pool>();
    const bool sums = reduction == Reduction::sum;
    const auto& to = node.shape;
    std::fill_n(out, node.count(), sums ? 0 : -INFINITY);
    for (std::int64_t plane = 0; plane < to[0] * to[1]; ++plane, out += to[2] * to[3]) {
        const auto* in = data_of<float>(input) + plane * input.shape[2] * input.shape[3];
        slide(window, input.shape, in, to, out, [&](float& result, float value, std::int64_t) {
            result = sums ? result + value : std::max(result, value);
        });
    }
}

void fold_product(const Node& node, Operands inputs, float* out) {
    const auto depth = inputs[0]->shape.back();
    const auto width = node.shape.back();
    if (depth == 0) return;
    // The walk goes through the rows of the result, and each row needs all of the right matrix.
    auto rows = node.shape;
    rows.back() = 1;
    auto right = layout_of(inputs[1]->shape);
    right.strides[rows.size() - 2] = 0;
    walk(rows, {layout_of(inputs[0]->shape), right},
         [&](std::int64_t count, std::span<const Run> runs) {
             for (std::int64_t row = 0; row < count; ++row, out += width) {
                 const auto* a = data_of<float>(*inputs[0]) + runs[0].offset + row * runs[0].stride;
                 const auto* b = data_of<float>(*inputs[1]) + runs[1].offset + row * runs[1].stride;
                 for (std::int64_t k = 0; k < depth; ++k, b += width) {
                     for (std::int64_t column = 0; column < width; ++column)
                         out[column] += a[k] * b[column];
                 }
             }
         });
}

void fold_top(const Node& node, const Node& input, std::int64_t* out) {
    Shape order(input.shape.back());
    for (std::int64_t start = 0; start < input.count(); start += input.shape.back()) {
        const auto* values = data_of<float>(input) + start;
        std::iota(order.begin(), order.end(), 0);
        std::ranges::stable_sort(order, std::greater{}, [&](std::int64_t at) {
            return std::isnan(values[at]) ? INFINITY : values[at];
        });
        out = std::copy_n(order.begin(), node.shape.back(), out);
    }
}

void fold_suppress(const Node& node, Operands inputs, std::int64_t* out) {
    const auto length = inputs[1]->shape[1];
    const auto most = node.shape[1];
    std::fill_n(out, node.count(), -1);
    for (std::int64_t row = 0; row < node.shape[0]; ++row, out += most) {
        const auto* boxes = data_of<float>(*inputs[0]) + row * length * 4;
        const auto* takes_part = data_of<std::uint8_t>(*inputs[1]) + row * length;
        std::int64_t kept = 0;
        for (std::int64_t box = 0; box < length && kept < most; ++box) {
            const auto covers = [&](std::int64_t better) {
                return overlap_of(boxes + better * 4, boxes + box * 4) >
                       node.as<Suppress>()->overlap;
            };
            if (takes_part[box] != 0 && std::none_of(out, out + kept, covers)) out[kept++] = box;
        }
    }
}

} // namespace kernhost::graph
