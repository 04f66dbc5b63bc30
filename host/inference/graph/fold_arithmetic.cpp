// Folds Pointwise and Reduce nodes. Floats are computed as floats, and all else as int64s.

#include "inference/graph/elements.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

namespace kernhost::graph {
namespace {

using Integer = std::int64_t;

/// The type in which sums and products wrap round instead of overflowing.
template <class Number>
using Wrapping = std::conditional_t<std::is_integral_v<Number>, std::uint64_t, Number>;

template <class Number> Number sum(Number a, Number b) { return Wrapping<Number>(a) + b; }
template <class Number> Number difference(Number a, Number b) { return Wrapping<Number>(a) - b; }
template <class Number> Number product(Number a, Number b) { return Wrapping<Number>(a) * b; }
template <class Number> Number least(Number a, Number b) { return b < a || std::isnan(b) ? b : a; }
template <class Number> Number most(Number a, Number b) { return b > a || std::isnan(b) ? b : a; }

float quotient(float a, float b) { return a / b; }
float rest(float a, float b) { return std::fmod(a, b); }
Integer quotient(Integer a, Integer b) { return b == 0 || b == -1 ? product(a, b) : a / b; }
Integer rest(Integer a, Integer b) { return b == 0 || b == -1 ? 0 : a % b; }

/// The functions that only floats have.
float float_function(Function function, float a, float b) {
    switch (function) {
    case Function::floor: return std::floor(a);
    case Function::ceil: return std::ceil(a);
    case Function::round: return std::nearbyint(a);
    case Function::sqrt: return std::sqrt(a);
    case Function::exp: return std::exp(a);
    case Function::log: return std::log(a);
    case Function::sin: return std::sin(a);
    case Function::cos: return std::cos(a);
    case Function::tan: return std::tan(a);
    case Function::atan: return std::atan(a);
    case Function::tanh: return std::tanh(a);
    case Function::erf: return std::erf(a);
    case Function::sigmoid: return 1 / (1 + std::exp(-a));
    case Function::silu: return a / (1 + std::exp(-a));
    default: return std::pow(a, b);
    }
}

/// The operands are `longest_run` apart, and the result replaces the first.
template <class Number> void apply(Function function, Number* first, Integer count) {
    const auto* second = first + longest_run;
    const auto* third = second + longest_run;
    const auto each = [&](auto compute) {
        for (Integer at = 0; at < count; ++at) first[at] = compute(first[at], second[at]);
    };
    using N = Number;
    switch (function) {
    case Function::negate: each([](N a, N) { return product<N>(a, -1); }); break;
    case Function::abs: each([](N a, N) { return a <= 0 ? difference<N>(0, a) : a; }); break;
    case Function::sign: each([](N a, N) { return a > 0 ? 1 : a < 0 ? -1 : a; }); break;
    case Function::logical_not: each([](N a, N) { return a == 0; }); break;
    case Function::add: each([](N a, N b) { return sum(a, b); }); break;
    case Function::subtract: each([](N a, N b) { return difference(a, b); }); break;
    case Function::multiply: each([](N a, N b) { return product(a, b); }); break;
    case Function::divide: each([](N a, N b) { return quotient(a, b); }); break;
    case Function::remainder: each([](N a, N b) { return rest(a, b); }); break;
    case Function::min:
    case Function::logical_and: each([](N a, N b) { return least(a, b); }); break;
    case Function::max:
    case Function::logical_or: each([](N a, N b) { return most(a, b); }); break;
    case Function::equal: each(std::equal_to{}); break;
    case Function::less: each(std::less{}); break;
    case Function::less_or_equal: each(std::less_equal{}); break;
    case Function::select:
        for (Integer at = 0; at < count; ++at) first[at] = first[at] != 0 ? second[at] : third[at];
        break;
    default: each([&](N a, N b) { return float_function(function, a, b); });
    }
}

template <class Number> void compute(const Node& node, Operands inputs, std::byte* out) {
    std::vector<Layout> layouts;
    for (const auto* input : inputs) layouts.push_back(layout_of(input->shape));
    std::array<Number, 3 * longest_run> operands{};
    walk(node.shape, std::move(layouts), [&](Integer count, std::span<const Run> runs) {
        for (std::size_t input = 0; input < inputs.size(); ++input) {
            load(*inputs[input], runs[input], count, &operands[input * longest_run]);
        }
        // Only a cast takes doubles.
        if constexpr (!std::is_same_v<Number, double>) {
            const auto function = node.as<Pointwise>()->function;
            if (function != Function::cast) apply(function, operands.data(), count);
        }
        store(operands.data(), count, node.dtype, out);
        out += count * node.dtype.size;
    });
}

/// What the minimum of no elements is, or with `sign` -1 the maximum.
template <class Number> Number extreme(DType dtype, int sign) {
    if constexpr (std::is_floating_point_v<Number>) {
        return sign * std::numeric_limits<Number>::infinity();
    } else {
        const auto bits = dtype.kind == 'b' ? 1 : dtype.size * 8 - (dtype.kind == 'i' ? 1 : 0);
        const auto highest = static_cast<Number>((1ULL << std::min<std::size_t>(bits, 63)) - 1);
        return sign > 0 ? highest : dtype.kind == 'i' ? -highest - 1 : 0;
    }
}

template <class Number>
Number reduced(const std::vector<Number>& row, Reduction reduction, DType dtype) {
    const auto fold = [&](Number result, Number (*combine)(Number, Number)) {
        for (const auto each : row) result = combine(result, each);
        return result;
    };
    switch (reduction) {
    case Reduction::sum: return fold(0, sum);
    case Reduction::product: return fold(1, product);
    case Reduction::min: return fold(extreme<Number>(dtype, 1), least);
    case Reduction::max: return fold(extreme<Number>(dtype, -1), most);
    case Reduction::arg_min: return std::ranges::min_element(row) - row.begin();
    default: return std::ranges::max_element(row) - row.begin();
    }
}

template <class Number> void reduce(const Node& node, const Node& input, std::byte* out) {
    const auto [reduction, axis] = *node.as<Reduce>();
    const auto length = input.shape[axis];
    const auto inner = element_count(Shape(input.shape.begin() + axis + 1, input.shape.end()));
    const auto count = node.count();
    std::vector<Number> row(length);
    for (Integer at = 0; at < count; ++at) {
        if (length > 0)
            load(input, {at / inner * inner * length + at % inner, inner}, length, row.data());
        const auto result = reduced(row, reduction, input.dtype);
        store(&result, 1, node.dtype, out + at * node.dtype.size);
    }
}

} // namespace

void fold_pointwise(const Node& node, Operands inputs, std::byte* out) {
    const auto dtype = inputs.back()->dtype;
    if (node.applies(Function::cast) && (dtype == DType{'f', 8} || node.dtype == DType{'f', 8})) {
        compute<double>(node, inputs, out);
    } else if (dtype.kind == 'f' || node.dtype.kind == 'f') {
        compute<float>(node, inputs, out);
    } else {
        compute<Integer>(node, inputs, out);
    }
}

void fold_reduce(const Node& node, const Node& input, std::byte* out) {
    (input.dtype.kind == 'f' ? reduce<double> : reduce<Integer>)(node, input, out);
}

} // namespace kernhost::graph
