#include "inference/graph/elements.hpp"

#include "inference/graph/half.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

namespace kernhost::graph {
namespace {

/// The bits of a float16.
enum class Half : std::uint16_t {};
/// A byte of which any value but 0 is true.
enum class Truth : std::uint8_t {};

template <class To, class From> To converted(From value) {
    if constexpr (std::is_same_v<From, Half>) {
        return converted<To>(from_half(static_cast<std::uint16_t>(value)));
    } else if constexpr (std::is_same_v<From, Truth>) {
        return static_cast<To>(value != Truth{});
    } else if constexpr (std::is_same_v<To, Half>) {
        // `to_half` takes a float, so it would round a double or an int64 twice.
        return std::bit_cast<Half>(static_cast<_Float16>(value));
    } else if constexpr (std::is_same_v<To, Truth>) {
        return static_cast<Truth>(value != 0);
    } else if constexpr (std::is_integral_v<To> && std::is_floating_point_v<From>) {
        using Limits = std::numeric_limits<To>;
        if (std::isnan(value)) return 0;
        if (value >= static_cast<From>(Limits::max())) return Limits::max();
        return value <= static_cast<From>(Limits::min()) ? Limits::min() : static_cast<To>(value);
    } else {
        return static_cast<To>(value);
    }
}

/// Calls `use` with a value of the type that holds the dtype's elements.
template <class Use> void with_type(DType dtype, const Use& use) {
    const auto by_size = [&](auto one, auto two, auto four, auto eight) {
        switch (dtype.size) {
        case 1: use(one); break;
        case 2: use(two); break;
        case 4: use(four); break;
        default: use(eight);
        }
    };
    if (dtype.kind == 'i') {
        by_size(std::int8_t{}, std::int16_t{}, std::int32_t{}, std::int64_t{});
    } else if (dtype.kind == 'u') {
        by_size(std::uint8_t{}, std::uint16_t{}, std::uint32_t{}, std::uint64_t{});
    } else {
        by_size(Truth{}, Half{}, float{}, double{});
    }
}

/// Drops axes of size 1 and joins those that every layout steps through evenly. The first axis of
/// the result changes fastest, and there is at least one.
Shape simplified(const Shape& shape, std::vector<Layout>& layouts) {
    Shape sizes{1};
    std::vector<Shape> strides(layouts.size(), Shape{0});
    for (auto axis = shape.size(); axis-- > 0;) {
        if (shape[axis] == 1) continue;
        bool continues = true;
        for (std::size_t each = 0; each < layouts.size(); ++each) {
            continues &= layouts[each].strides[axis] == strides[each].back() * sizes.back();
        }
        if (continues) {
            sizes.back() *= shape[axis];
            continue;
        }
        if (sizes.back() != 1) sizes.emplace_back();
        sizes.back() = shape[axis];
        for (std::size_t each = 0; each < layouts.size(); ++each) {
            strides[each].resize(sizes.size());
            strides[each].back() = layouts[each].strides[axis];
        }
    }
    for (std::size_t each = 0; each < layouts.size(); ++each) layouts[each].strides = strides[each];
    return sizes;
}

} // namespace

Layout layout_of(const Shape& shape) {
    Layout layout{.strides = Shape(shape.size())};
    std::int64_t stride = 1;
    for (auto axis = shape.size(); axis-- > 0; stride *= shape[axis]) {
        if (shape[axis] != 1) layout.strides[axis] = stride;
    }
    return layout;
}

void walk(const Shape& shape, std::vector<Layout> layouts,
          const std::function<void(std::int64_t, std::span<const Run>)>& visit) {
    if (element_count(shape) == 0) return;
    const auto sizes = simplified(shape, layouts);
    Shape position(sizes.size());
    std::vector<Run> runs(layouts.size());
    for (std::size_t axis = 0; axis < sizes.size();) {
        for (std::int64_t start = 0; start < sizes[0]; start += longest_run) {
            for (std::size_t each = 0; each < layouts.size(); ++each) {
                const auto stride = layouts[each].strides[0];
                runs[each] = {layouts[each].offset + start * stride, stride};
            }
            visit(std::min(longest_run, sizes[0] - start), runs);
        }
        for (axis = 1; axis < sizes.size(); ++axis) {
            const auto move = position[axis] + 1 < sizes[axis] ? 1 : -position[axis];
            position[axis] += move;
            for (auto& layout : layouts) layout.offset += move * layout.strides[axis];
            if (move == 1) break;
        }
    }
}

template <class Number> void load(const Node& constant, Run run, std::int64_t count, Number* out) {
    with_type(constant.dtype, [&]<class Element>(Element) {
        const auto* in = constant.as<Constant>()->as<Element>().data() + run.offset;
        if (run.stride == 1) {
            std::transform(in, in + count, out,
                           [](Element each) { return converted<Number>(each); });
        } else if (run.stride == 0) {
            std::fill_n(out, count, converted<Number>(*in));
        } else {
            for (std::int64_t at = 0; at < count; ++at) {
                out[at] = converted<Number>(in[at * run.stride]);
            }
        }
    });
}

template <class Number>
void store(const Number* values, std::int64_t count, DType dtype, std::byte* out) {
    with_type(dtype, [&]<class Element>(Element) {
        std::transform(values, values + count, reinterpret_cast<Element*>(out),
                       [](Number each) { return converted<Element>(each); });
    });
}

template void load(const Node&, Run, std::int64_t, float*);
template void load(const Node&, Run, std::int64_t, double*);
template void load(const Node&, Run, std::int64_t, std::int64_t*);
template void store(const float*, std::int64_t, DType, std::byte*);
template void store(const double*, std::int64_t, DType, std::byte*);
template void store(const std::int64_t*, std::int64_t, DType, std::byte*);

} // namespace kernhost::graph
