#include "inference/engine/code/scalars.hpp"

#include "inference/engine/plan/layers.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>

namespace kernhost::engine {
namespace {

using graph::Function;

/// {0}, {1} and {2} are the arguments.
struct Spelling {
    Function function;
    std::string_view for_floats;
    /// Empty if it is the same.
    std::string_view for_integers;
};

constexpr auto spellings = std::to_array<Spelling>({
    {Function::cast, "{0}"},
    {Function::negate, "-{0}"},
    {Function::abs, "fabsf({0})", "{0} > 0 ? {0} : -{0}"},
    {Function::sign, "{0} > 0 ? 1 : {0} < 0 ? -1 : {0}", "{0} > 0 ? 1 : {0} != 0 ? -1 : 0"},
    {Function::floor, "floorf({0})", "{0}"},
    {Function::ceil, "ceilf({0})", "{0}"},
    {Function::round, "rintf({0})", "{0}"},
    {Function::sqrt, "sqrtf({0})"},
    {Function::exp, "__expf({0})"},
    {Function::log, "logf({0})"},
    {Function::sin, "sinf({0})"},
    {Function::cos, "cosf({0})"},
    {Function::tan, "tanf({0})"},
    {Function::atan, "atanf({0})"},
    {Function::tanh, "tanhf({0})"},
    {Function::erf, "erff({0})"},
    {Function::sigmoid, "engine::sigmoid({0})"},
    {Function::silu, "engine::silu({0})"},
    {Function::logical_not, "!{0}"},
    {Function::add, "{0} + {1}"},
    {Function::subtract, "{0} - {1}"},
    {Function::multiply, "{0} * {1}"},
    {Function::divide, "{0} / {1}", "engine::quotient({0}, {1})"},
    {Function::remainder, "fmodf({0}, {1})", "engine::rest({0}, {1})"},
    {Function::power, "powf({0}, {1})"},
    {Function::min, "engine::smaller({0}, {1})"},
    {Function::max, "engine::larger({0}, {1})"},
    {Function::equal, "{0} == {1}"},
    {Function::less, "{0} < {1}"},
    {Function::less_or_equal, "{0} <= {1}"},
    {Function::logical_and, "{0} && {1}"},
    {Function::logical_or, "{0} || {1}"},
    {Function::select, "{0} ? {1} : {2}"},
});

} // namespace

std::string_view value_type(DType dtype) {
    return is_float(dtype) ? "float" : dtype.kind == 'b' ? "bool" : stored_type(dtype);
}

std::string_view stored_type(DType dtype) {
    constexpr std::array<std::string_view, 4> with_sign{"signed char", "short", "int", "long long"};
    constexpr std::array<std::string_view, 4> without{"unsigned char", "unsigned short", "unsigned",
                                                      "unsigned long long"};
    if (is_float(dtype) && dtype.size > 2) return dtype.size == 4 ? "float" : "double";
    return (dtype.kind == 'i' ? with_sign : without).at(std::countr_zero(dtype.size));
}

std::string literal(double value, DType dtype) {
    if (!is_float(dtype)) {
        return formatted("(({}){}ll)", value_type(dtype), static_cast<std::int64_t>(value));
    }
    const auto single = static_cast<float>(value);
    if (std::isfinite(single)) return formatted("({:.8e}f)", single);
    return formatted("__uint_as_float({}u)", std::bit_cast<std::uint32_t>(single));
}

std::optional<std::string> uniform_literal(const graph::Node& constant) {
    const auto& bytes = *constant.as<graph::Constant>()->bytes;
    const auto size = constant.dtype.size;
    if (bytes.empty() || std::memcmp(bytes.data(), bytes.data() + size, bytes.size() - size) != 0) {
        return std::nullopt;
    }
    std::uint64_t bits = 0;
    std::memcpy(&bits, bytes.data(), size);
    if (!is_float(constant.dtype))
        return formatted("(({}){}ull)", value_type(constant.dtype), bits);
    if (constant.dtype != dtypes::float32) return std::nullopt;
    return literal(std::bit_cast<float>(static_cast<std::uint32_t>(bits)), constant.dtype);
}

std::string function_text(Function function, DType dtype, std::span<const std::string> arguments,
                          bool rough) {
    const auto& first = arguments.front();
    const auto& last = arguments.back();
    if (function == Function::silu && rough) return formatted("engine::rough_silu({})", first);
    if (function == Function::power && last == literal(2, dtype)) return first + " * " + first;
    const auto& spelling = *std::ranges::find(spellings, function, &Spelling::function);
    const bool differs = !is_float(dtype) && !spelling.for_integers.empty();
    return formatted_from(differs ? spelling.for_integers : spelling.for_floats,
                          std::make_format_args(first, arguments[arguments.size() / 2], last));
}

std::string combination_text(graph::Reduction reduction, DType dtype, const std::string& first,
                             const std::string& second) {
    using graph::Reduction;
    const auto function = reduction == Reduction::sum       ? Function::add
                          : reduction == Reduction::product ? Function::multiply
                          : reduction == Reduction::min     ? Function::min
                                                            : Function::max;
    return function_text(function, dtype, std::array{first, second}, false);
}

} // namespace kernhost::engine
