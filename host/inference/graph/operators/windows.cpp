// Convolutions and pools. One along a line is done on a picture of height 1.

#include "inference/graph/limits.hpp"
#include "inference/graph/operators/operation.hpp"

#include <algorithm>

namespace kernhost::graph {
namespace {

using Pair = Window::Pair;

Term as_picture(Term x) {
    if (x.rank() > 4) throw Unsupported("windows of more than two axes are not implemented");
    if (x.rank() < 3) throw InputError("a tensor of {} has too few axes", shape_text(x.shape()));
    return x.rank() == 4 ? x : x.reshape(spliced(x.shape(), 2, 2, {1}));
}

/// Undoes as_picture.
Term with_rank_of(Term input, Term picture) {
    return input.rank() == 4 ? picture : picture.reshape(spliced(picture.shape(), 2, 3, {}));
}

Pair last_two(const Shape& sizes, std::int64_t missing) {
    return {sizes.size() > 1 ? sizes[sizes.size() - 2] : missing, sizes.back()};
}

/// An attribute with a number for each axis of the window, whose least value is also its default.
Pair pair_of(Operation& op, std::string_view name, std::size_t axes, std::int64_t least) {
    const auto values = op.integers(name, Shape(axes, least));
    require_sizes(values, axes, least, name);
    return last_two(values, least);
}

/// How a node's window is placed.
struct Placement {
    Window window;
    Pair padding_after{};
    std::string_view automatic;

    Placement(Operation& op, std::size_t axes, Pair size)
        : window{.size = size,
                 .stride = pair_of(op, "strides", axes, 1),
                 .dilation = pair_of(op, "dilations", axes, 1)},
          automatic(op.choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER", ""})) {
        const auto pads = op.integers("pads", Shape(2 * axes));
        require_sizes(pads, 2 * axes, 0, "pads");
        require_sizes({size[0], size[1]}, 2, 1, "kernel_shape");
        require_possible({reach(0), reach(1)});
        if (automatic == "VALID") return;
        window.padding = last_two(spliced(pads, axes, 2 * axes, {}), 0);
        padding_after = last_two(spliced(pads, 0, axes, {}), 0);
    }

    [[nodiscard]] bool keeps_size() const { return automatic.starts_with("SAME"); }
    [[nodiscard]] std::int64_t reach(int axis) const {
        return (window.size[axis] - 1) * window.dilation[axis] + 1;
    }

    void share_padding(int axis, std::int64_t total) {
        total = std::max<std::int64_t>(total, 0);
        window.padding[axis] = automatic == "SAME_UPPER" ? total / 2 : total - total / 2;
        padding_after[axis] = total - window.padding[axis];
    }

    /// Settles the padding, and returns the result's shape.
    Shape slide_over(Shape shape, bool rounds_up) {
        for (const int axis : {0, 1}) {
            auto& size = shape[2 + axis];
            const auto stride = window.stride[axis];
            if (keeps_size())
                share_padding(axis, (size - 1) / stride * stride + reach(axis) - size);
            const auto end = window.padding[axis] + size;
            const auto room =
                end + padding_after[axis] - reach(axis) + (rounds_up ? stride - 1 : 0);
            if (room < 0 || size == 0) {
                throw InputError("its window of {} does not fit a size of {}", reach(axis), size);
            }
            size = room / stride + 1;
            // Rounding up adds no window that would start in the padding.
            if (rounds_up && (size - 1) * stride >= end) --size;
        }
        return shape;
    }
};

Placement placement_for_weights(Operation& op, Term input, Term weights) {
    const auto size = last_two(as_picture(weights).shape(), 1);
    const auto axes = weights.rank() - 2;
    if (input.rank() != weights.rank() || weights.count() == 0 ||
        (op.has("kernel_shape") && pair_of(op, "kernel_shape", axes, 1) != size)) {
        throw InputError("weights of {} do not fit its kernel_shape, or an input of {}",
                         shape_text(weights.shape()), shape_text(input.shape()));
    }
    return {op, axes, size};
}

Term convolved(Term picture, Term weights, std::optional<Term> bias, const Convolution& how,
               Shape shape) {
    const auto outputs = weights.shape()[0];
    const auto channels = picture.shape()[1];
    if (how.groups < 1 || outputs % how.groups != 0 ||
        channels != weights.shape()[1] * how.groups) {
        throw InputError("weights of {} in {} groups do not fit an input of {}",
                         shape_text(weights.shape()), how.groups, shape_text(picture.shape()));
    }
    shape[1] = outputs;
    const auto offsets = bias ? bias->reshape({outputs}) : picture.number(0).expand({outputs});
    auto& builder = picture.builder();
    return {builder, builder.add(how, {picture.id(), weights.id(), offsets.id()}, std::move(shape),
                                 dtypes::float32)};
}

std::optional<Term> bias_of(Operation& op) {
    return op.has_input(2) ? std::optional(op.floats(2)) : std::nullopt;
}

Terms conv(Operation& op) { return {convolution(op, op.floats(0), op.floats(1), bias_of(op))}; }

/// A transposed convolution whose windows tile the result: each input pixel makes one tile.
Term tiled(Term picture, Term weights, std::optional<Term> bias) {
    const auto& in = picture.shape();
    const auto outputs = weights.shape()[1];
    const auto [down, across] = last_two(weights.shape(), 1);
    if (bias) bias = bias->reshape({outputs}).expand({down * across, outputs});
    const auto rows =
        weights.transpose({2, 3, 1, 0}).reshape({down * across * outputs, in[1], 1, 1});
    return convolved(picture, rows, bias, {}, in)
        .reshape({in[0], down, across, outputs, in[2], in[3]})
        .transpose({0, 3, 4, 1, 5, 2})
        .reshape({in[0], outputs, in[2] * down, in[3] * across});
}

/// A transposed convolution as a plain one, with flipped weights, of a picture spread out by zeros.
Term spread_out(Term picture, Term weights, std::optional<Term> bias, const Placement& place,
                std::int64_t groups, const Shape& shape) {
    Convolution how{{.size = place.window.size, .dilation = place.window.dilation}, groups};
    for (const int axis : {0, 1}) {
        const auto& in = picture.shape();
        const auto at = 2 + axis;
        const auto stride = place.window.stride[axis];
        const auto before = place.reach(axis) - 1 - place.window.padding[axis];
        picture = picture.reshape(spliced(in, at + 1, at + 1, {1}))
                      .pad(at + 1, 0, stride - 1)
                      .reshape(spliced(in, at, at + 1, {in[at] * stride}))
                      .pad(at, std::min<std::int64_t>(before, 0), 0);
        how.window.padding[axis] = std::max<std::int64_t>(before, 0);
        weights = weights.slice(at, how.window.size[axis] - 1, how.window.size[axis], -1);
    }
    const auto& given = weights.shape();
    weights = weights.reshape({groups, given[0] / groups, given[1], given[2], given[3]})
                  .transpose({0, 2, 1, 3, 4})
                  .reshape({groups * given[1], given[0] / groups, given[2], given[3]});
    return convolved(picture, weights, bias, how, shape);
}

Terms conv_transpose(Operation& op) {
    const auto x = op.floats(0);
    auto place = placement_for_weights(op, x, op.floats(1));
    const auto picture = as_picture(x);
    const auto weights = as_picture(op.floats(1));
    const auto groups = op.integer("group", 1);
    require_sizes({groups}, 1, 1, "group");
    const auto extra = pair_of(op, "output_padding", x.rank() - 2, 0);
    auto shape = picture.shape();
    bool tiles = groups == 1;
    for (const int axis : {0, 1}) {
        auto& size = shape[2 + axis];
        const auto stride = place.window.stride[axis];
        const auto scaled = size * stride;
        const auto full = scaled - stride + place.reach(axis) + extra[axis];
        if (op.has("output_shape")) {
            size = pair_of(op, "output_shape", x.rank() - 2, 1)[axis];
            place.share_padding(axis, full - size);
        } else {
            if (place.keeps_size()) place.share_padding(axis, full - scaled);
            size = full - place.window.padding[axis] - place.padding_after[axis];
        }
        tiles = tiles && size == scaled && place.window.padding[axis] == 0 &&
                place.window.size[axis] == stride && place.reach(axis) == stride;
    }
    if (picture.count() == 0) throw Unsupported("its input has no elements");
    return {with_rank_of(x, tiles
                                ? tiled(picture, weights, bias_of(op))
                                : spread_out(picture, weights, bias_of(op), place, groups, shape))};
}

/// How many taps of each window along an axis count towards its average.
Term tap_counts(Operation& op, const Placement& place, int axis, std::int64_t input,
                std::int64_t output) {
    auto& builder = op.builder;
    const auto& window = place.window;
    const bool counts_padding = op.flag("count_include_pad");
    // Before opset 19, ONNX Runtime also counts what ceil_mode adds beyond the padding.
    if (counts_padding && op.opset < 19)
        return {builder, builder.scalar(static_cast<double>(window.size[axis]), dtypes::float32)};
    const auto low = counts_padding ? -window.padding[axis] : 0;
    const auto end = counts_padding ? input + place.padding_after[axis] : input;
    builder.spend(output * (window.size[axis] + sizeof(float)));
    std::vector<float> counts(output);
    for (std::int64_t at = 0; at < output; ++at) {
        for (std::int64_t tap = 0; tap < window.size[axis]; ++tap) {
            const auto position =
                at * window.stride[axis] - window.padding[axis] + tap * window.dilation[axis];
            if (position >= low && position < end) ++counts[at];
        }
    }
    if (std::ranges::count(counts, counts[0]) == output) counts.resize(1);
    return Term(builder, builder.constant({std::ssize(counts)}, counts)).along(2 + axis, 4);
}

template <Reduction Kind> Terms pool(Operation& op) {
    const auto x = op.input(0);
    const auto picture = as_picture(x).cast(dtypes::float32);
    if (!op.has("kernel_shape")) throw InputError("it is given no kernel_shape");
    Placement place(op, x.rank() - 2, pair_of(op, "kernel_shape", x.rank() - 2, 1));
    const auto shape = place.slide_over(picture.shape(), op.flag("ceil_mode"));
    Term result(op.builder,
                op.builder.add(Pool{place.window, Kind}, {picture.id()}, shape, dtypes::float32));
    if (Kind == Reduction::sum) {
        const auto counts = [&](int axis) {
            return tap_counts(op, place, axis, picture.shape()[2 + axis], shape[2 + axis]);
        };
        result = result * (result.number(1) / (counts(0) * counts(1)).apply(Function::max, 1.));
    }
    // It concerns only the output of indices, which is not implemented.
    op.ignore("storage_order");
    return {with_rank_of(x, result.cast(x.dtype()))};
}

} // namespace

Term convolution(Operation& op, Term picture, Term weights, std::optional<Term> bias) {
    auto place = placement_for_weights(op, picture, weights);
    const auto input = as_picture(picture);
    const auto shape = place.slide_over(input.shape(), false);
    const Convolution how{place.window, op.integer("group", 1)};
    return with_rank_of(picture, convolved(input, as_picture(weights), bias, how, shape));
}

Operators window_operators() {
    return {{"AveragePool", pool<Reduction::sum>},
            {"Conv", conv},
            {"ConvTranspose", conv_transpose},
            {"MaxPool", pool<Reduction::max>}};
}

} // namespace kernhost::graph
