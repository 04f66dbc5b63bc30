// Operators that read a tensor between its elements: Resize and GridSample.

#include "inference/graph/fold.hpp"
#include "inference/graph/limits.hpp"
#include "inference/graph/operators/operation.hpp"

#include <algorithm>
#include <cmath>

namespace kernhost::graph {
namespace {

/// One of the elements from which a value is interpolated. Both are floats.
struct Tap {
    Term position;
    Term weight;
};

std::vector<Tap> linear_taps(Term position) {
    const auto low = position.apply(Function::floor);
    const auto fraction = position - low;
    return {{low, -fraction + 1.}, {low + 1., fraction}};
}

/// Keys's cubic convolution, whose parameter is `a`.
std::vector<Tap> cubic_taps(Term position, double a) {
    const auto near = [&](Term d) { return (d * (a + 2) - (a + 3)) * d * d + 1.; };
    const auto far = [&](Term d) { return ((d * a - 5 * a) * d + 8 * a) * d - 4 * a; };
    const auto low = position.apply(Function::floor);
    const auto fraction = position - low;
    return {{low - 1., far(fraction + 1.)},
            {low, near(fraction)},
            {low + 1., near(-fraction + 1.)},
            {low + 2., far(-fraction + 2.)}};
}

Term is_inside(Term position, double size) { return (position >= 0.) & (position < size); }

void accumulate(std::optional<Term>& sum, Term term) { sum = sum ? *sum + term : term; }

/// What becomes of one axis of a Resize.
struct Scaling {
    std::size_t axis = 0;
    float scale = 1;
    std::int64_t size = 0;
};

std::int64_t whole_size(float size) {
    if (std::isnan(size) || size < 0) throw InputError("its scales or sizes are not positive");
    return static_cast<std::int64_t>(std::min<double>(size, max_elements + 1));
}

std::vector<Scaling> scalings(Operation& op, const Shape& shape) {
    const bool has_sizes = op.has_input(3) && op.input(3).count() > 0;
    const auto sizes = has_sizes ? integers_of(op.constant(3)) : Shape{};
    const auto scales = has_sizes      ? std::vector<float>(sizes.size())
                        : op.opset < 9 ? op.reals("scales")
                                       : floats_of(op.constant(op.opset < 11 ? 1 : 2));
    const auto axes = op.integers("axes");
    std::ignore = named_axes(axes, shape.size());
    if (scales.size() != (axes.empty() ? shape.size() : axes.size()) || scales.empty()) {
        throw InputError("it needs a scale or a size for each axis");
    }
    std::vector<Scaling> all;
    for (std::size_t at = 0; at < scales.size(); ++at) {
        const auto axis = axes.empty() ? at : axis_from(axes[at], shape.size());
        const auto from = static_cast<float>(shape[axis]);
        all.push_back(has_sizes ? Scaling{axis, static_cast<float>(sizes[at]) / from, sizes[at]}
                                : Scaling{axis, scales[at], whole_size(from * scales[at])});
    }
    const auto policy =
        op.choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
    if (has_sizes && policy != "stretch") {
        const auto [least, most] = std::ranges::minmax(all, {}, &Scaling::scale);
        for (auto& each : all) {
            each.scale = policy == "not_larger" ? least.scale : most.scale;
            each.size = whole_size(std::round(each.scale * static_cast<float>(shape[each.axis])));
        }
    }
    return all;
}

/// For each position in the result, where it lies in an input of that size.
Term source_positions(Operation& op, std::string_view transform, const Scaling& to, float from) {
    const auto x = counting(op.builder, to.size).cast(dtypes::float32);
    const auto size = static_cast<float>(to.size);
    if (transform == "asymmetric") return x / to.scale;
    if (transform == "tf_half_pixel_for_nn") return (x + 0.5) / to.scale;
    if (to.size == 1 && (transform == "align_corners" || transform == "pytorch_half_pixel"))
        return x;
    if (transform == "align_corners") return x * (from - 1) / (size - 1);
    const auto shift =
        transform == "half_pixel_symmetric" ? from / 2 * (1 - size / (to.scale * from)) : 0;
    return (x + 0.5) / to.scale + shift - 0.5;
}

Term nearest(Term position, std::string_view rounding) {
    if (rounding == "ceil") return position.apply(Function::ceil);
    const auto low = position.apply(Function::floor);
    if (rounding == "floor") return low;
    // A position that is exactly half way may have been rounded to either side of it.
    constexpr double tie = 1e-6;
    const auto beyond_half = position - low - 0.5;
    const auto goes_up = rounding == "round_prefer_ceil" ? beyond_half >= -tie : beyond_half > tie;
    return low + goes_up.cast(dtypes::float32);
}

Term interpolated(Term x, std::size_t axis, std::vector<Tap> taps, bool excludes_outside) {
    if (excludes_outside) {
        std::optional<Term> total;
        for (auto& [position, weight] : taps) {
            weight = is_inside(position, static_cast<double>(x.shape()[axis])).select(weight, 0.);
            accumulate(total, weight);
        }
        for (auto& tap : taps) tap.weight = tap.weight / *total;
    }
    std::optional<Term> sum;
    for (const auto& [position, weight] : taps) {
        accumulate(sum, x.gather(axis, position.cast(int64)) * weight.along(axis, x.rank()));
    }
    return *sum;
}

Terms resize(Operation& op) {
    const auto mode = op.choice("mode", {"nearest", "linear", "cubic"});
    auto x = mode == "nearest" ? op.input(0) : op.floats(0);
    const auto transform =
        op.opset < 11 ? "asymmetric"
                      : op.choice("coordinate_transformation_mode",
                                  {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel",
                                   "align_corners", "asymmetric", "tf_half_pixel_for_nn"});
    auto rounding =
        op.choice("nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"});
    const auto curve = op.real("cubic_coeff_a", -0.75F);
    const bool excludes_outside = op.flag("exclude_outside");
    // It concerns only the transformation that crops, which is not implemented.
    op.ignore("extrapolation_value");
    if (op.flag("antialias")) throw Unsupported("antialiasing is not implemented");
    const auto all = scalings(op, x.shape());
    // As in ONNX Runtime, a Resize that changes no size changes nothing, whatever its scales.
    const auto keeps_size = [&](const Scaling& to) { return to.size == x.shape()[to.axis]; };
    if (std::ranges::all_of(all, keeps_size)) return {x};
    for (const auto& to : all) {
        if (to.scale == 1 && keeps_size(to)) continue;
        const auto positions =
            source_positions(op, transform, to, static_cast<float>(x.shape()[to.axis]));
        if (op.opset < 11) rounding = to.scale < 1 ? "ceil" : "floor";
        if (mode == "nearest") {
            x = x.gather(to.axis, nearest(positions, rounding).cast(int64));
        } else {
            const auto taps =
                mode == "linear" ? linear_taps(positions) : cubic_taps(positions, curve);
            x = interpolated(x, to.axis, taps, excludes_outside);
        }
    }
    return {x};
}

/// Mirrors positions at `low` and `high` until they lie between them.
Term reflected(Term position, double low, double high) {
    const auto span = high - low;
    if (span == 0) return position * 0.;
    const auto phase = (position - low).apply(Function::abs).apply(Function::remainder, 2 * span);
    return -(phase - span).apply(Function::abs) + high;
}

/// The taps of a GridSample along one axis, from coordinates that run from -1 to 1.
std::vector<Tap> grid_taps(Operation& op, Term coordinate, double size) {
    const auto mode = op.choice("mode", {"linear", "bilinear", "nearest", "cubic", "bicubic"});
    const auto padding = op.choice("padding_mode", {"zeros", "border", "reflection"});
    const auto margin = op.flag("align_corners") ? 0 : 0.5;
    const auto position = (coordinate + 1.) * ((size - 1) / 2 + margin) - margin;
    auto taps = mode == "nearest"
                    ? std::vector<Tap>{{position.apply(Function::round), position.number(1)}}
                : mode.ends_with("linear") ? linear_taps(position)
                                           : cubic_taps(position, -0.75);
    for (auto& tap : taps) {
        if (padding == "zeros") tap.weight = is_inside(tap.position, size).select(tap.weight, 0.);
        if (padding == "reflection")
            tap.position = reflected(tap.position, -margin, size - 1 + margin);
        tap.position = tap.position.clamped(0., size - 1).cast(dtypes::int32);
    }
    return taps;
}

Terms grid_sample(Operation& op) {
    const auto x = op.floats(0, 4);
    const auto grid = op.floats(1, 4);
    if (x.rank() != 4) throw Unsupported("only pictures can be sampled");
    const auto& points = grid.shape();
    if (points != Shape{x.shape()[0], points[1], points[2], 2}) {
        throw InputError("a grid of {} does not fit an input of {}", shape_text(points),
                         shape_text(x.shape()));
    }
    const auto taps = [&](std::int64_t coordinate, std::size_t axis) {
        const auto values =
            grid.slice(3, coordinate, 1).reshape({points[0], 1, points[1], points[2]});
        return grid_taps(op, values, static_cast<double>(x.shape()[axis]));
    };
    const auto columns = taps(0, 3);
    std::optional<Term> sum;
    for (const auto& row : taps(1, 2)) {
        for (const auto& column : columns) {
            const auto values = x.take(Terms{x.iota(0), x.iota(1), row.position, column.position});
            accumulate(sum, values * (row.weight * column.weight));
        }
    }
    return {*sum};
}

} // namespace

Operators sampling_operators() {
    return {{"GridSample", grid_sample}, {"Resize", resize}, {"Upsample", resize}};
}

} // namespace kernhost::graph
