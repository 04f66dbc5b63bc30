// Operators that work on each element alone.

#include "inference/graph/fold.hpp"
#include "inference/graph/operators/operation.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace kernhost::graph {
namespace {

using enum Function;

template <Function Applied> Terms unary(Operation& op) { return {op.input(0).apply(Applied)}; }

template <Function Applied> Terms binary(Operation& op) {
    return {op.input(0).apply(Applied, op.input(1))};
}

template <Function Applied> Terms swapped(Operation& op) {
    return {op.input(1).apply(Applied, op.input(0))};
}

template <Function Applied> Terms of_all(Operation& op) {
    auto result = op.input(0);
    for (std::size_t at = 1; at < op.inputs.size(); ++at)
        result = result.apply(Applied, op.input(at));
    return {result};
}

/// An operator of one input, which is floats.
template <Term (*Formula)(Operation&, Term)> Terms formula(Operation& op) {
    return {Formula(op, op.floats(0))};
}

Terms mean(Operation& op) { return {of_all<add>(op)[0] / static_cast<double>(op.inputs.size())}; }
Terms relu(Operation& op) { return {op.input(0).apply(max, 0.)}; }
Terms exclusive_or(Operation& op) { return {binary<equal>(op)[0].apply(logical_not)}; }
Terms where(Operation& op) { return {op.input(0).select(op.input(1), op.input(2))}; }

Terms cast_to(Operation& op) {
    // It concerns only floats of 8 bits.
    op.ignore("saturate");
    const auto dtype = op.node.type == "Cast" ? inner_dtype(op.integer("to")) : op.input(1).dtype();
    return {op.input(0).cast(dtype)};
}

Terms modulo(Operation& op) {
    const auto divisor = op.input(1);
    const auto rest = op.input(0).apply(remainder, divisor);
    if (op.flag("fmod") || rest.dtype().kind == 'u') return {rest};
    // The result takes the divisor's sign.
    return {(rest.apply(sign) * divisor.apply(sign) < 0.).select(rest + divisor, rest)};
}

Terms raise(Operation& op) {
    const auto base = op.input(0);
    const auto exponent = op.input(1);
    if (exponent.is_constant() && exponent.count() == 1 && exponent.rank() <= base.rank()) {
        const auto value = op.constant_number(1);
        if (value == 1) return {base};
        if (value == 2) return {base * base};
        if (value == 3) return {base * base * base};
        if (value == 0.5 && base.dtype().kind == 'f') return {base.apply(sqrt)};
    }
    if (base.dtype().kind == 'f') return {base.apply(power, exponent.cast(dtypes::float32))};
    if (exponent.dtype().kind == 'f' || !exponent.is_constant() || exponent.count() == 0 ||
        std::ranges::min(integers_of(op.constant(1))) < 0) {
        throw Unsupported("a power of integers needs exponents that are constant whole numbers");
    }
    // A float would round large results, so each bit of the exponents contributes its own factor.
    auto result = base.number(1).expand(broadcast(base.shape(), exponent.shape()));
    auto square = base;
    auto bits = exponent.cast(int64);
    for (auto left = std::ranges::max(integers_of(exponent.node())); left > 0; left /= 2) {
        result = bits.apply(remainder, 2.).cast(dtypes::boolean).select(result * square, result);
        square = square * square;
        bits = bits / 2.;
    }
    return {result};
}

Terms clip(Operation& op) {
    auto x = op.input(0);
    if (op.opset < 11 && op.has("min")) x = x.apply(max, op.real("min"));
    if (op.opset < 11 && op.has("max")) x = x.apply(min, op.real("max"));
    if (op.has_input(1)) x = x.apply(max, op.input(1));
    if (op.has_input(2)) x = x.apply(min, op.input(2));
    return {x};
}

Terms dropout(Operation& op) {
    op.ignore("ratio");
    op.ignore("seed");
    if (op.has_input(2) && op.constant_number(2) != 0) throw Unsupported("it is set for training");
    return {op.input(0)};
}

Terms parametric_relu(Operation& op) {
    const auto x = op.input(0);
    return {(x < 0.).select(x * op.input(1), x)};
}

Term reciprocal(Operation&, Term x) { return x.number(1) / x; }
Term is_nan(Operation&, Term x) { return x.apply(equal, x).apply(logical_not); }
Term softsign(Operation&, Term x) { return x / (x.apply(abs) + 1.); }
Term hard_swish(Operation&, Term x) { return x * (x * (1. / 6) + 0.5).clamped(0., 1.); }
Term leaky_relu(Operation& op, Term x) { return (x < 0.).select(x * op.real("alpha", 0.01F), x); }
Term thresholded_relu(Operation& op, Term x) { return (x > op.real("alpha", 1)).select(x, 0.); }
Term arcsine(Operation&, Term x) { return (x / ((x + 1.) * (-x + 1.)).apply(sqrt)).apply(atan); }
Term arccosine(Operation&, Term x) { return ((-x + 1.) / (x + 1.)).apply(sqrt).apply(atan) * 2.; }
Term cosh(Operation&, Term x) { return (x.apply(exp) + (-x).apply(exp)) * 0.5; }
Term sinh(Operation& op, Term x) { return x.apply(tanh) * cosh(op, x); }

Term is_infinite(Operation& op, Term x) {
    const auto high = x.apply(equal, op.flag("detect_positive", true) ? INFINITY : NAN);
    return high.apply(logical_or,
                      x.apply(equal, op.flag("detect_negative", true) ? -INFINITY : NAN));
}

Term hard_sigmoid(Operation& op, Term x) {
    return (x * op.real("alpha", 0.2F) + op.real("beta", 0.5F)).clamped(0., 1.);
}

/// In this form, the exponential cannot overflow.
Term softplus(Operation&, Term x) {
    return x.apply(max, 0.) + ((-x.apply(abs)).apply(exp) + 1.).apply(log);
}

Term mish(Operation& op, Term x) { return x * softplus(op, x).apply(tanh); }

Term exponential_below_zero(Term x, float alpha) {
    return (x < 0.).select((x.apply(exp) - 1.) * alpha, x);
}

Term elu(Operation& op, Term x) { return exponential_below_zero(x, op.real("alpha", 1)); }

Term selu(Operation& op, Term x) {
    return exponential_below_zero(x, op.real("alpha", 1.67326319F)) * op.real("gamma", 1.05070102F);
}

Term celu(Operation& op, Term x) {
    const auto alpha = op.real("alpha", 1);
    return x.apply(max, 0.) + (((x / alpha).apply(exp) - 1.) * alpha).apply(min, 0.);
}

Term gelu(Operation& op, Term x) {
    const auto curve =
        op.choice("approximate", {"none", "tanh"}) == "none"
            ? (x * std::sqrt(0.5)).apply(erf)
            : ((x + x * x * x * 0.044715) * std::sqrt(2 / std::numbers::pi)).apply(tanh);
    return x * 0.5 * (curve + 1.);
}

Term shrink(Operation& op, Term x) {
    return (x.apply(abs) > op.real("lambd", 0.5F))
        .select(x - x.apply(sign) * op.real("bias", 0), 0.);
}

} // namespace

Operators pointwise_operators() {
    return {{"Abs", unary<abs>},
            {"Acos", formula<arccosine>},
            {"Add", binary<add>},
            {"And", binary<logical_and>},
            {"Asin", formula<arcsine>},
            {"Atan", unary<atan>},
            {"Cast", cast_to},
            {"CastLike", cast_to},
            {"Ceil", unary<ceil>},
            {"Celu", formula<celu>},
            {"Clip", clip},
            {"Cos", unary<cos>},
            {"Cosh", formula<cosh>},
            {"Div", binary<divide>},
            {"Dropout", dropout},
            {"Elu", formula<elu>},
            {"Equal", binary<equal>},
            {"Erf", unary<erf>},
            {"Exp", unary<exp>},
            {"Floor", unary<floor>},
            {"Gelu", formula<gelu>},
            {"Greater", swapped<less>},
            {"GreaterOrEqual", swapped<less_or_equal>},
            {"HardSigmoid", formula<hard_sigmoid>},
            {"HardSwish", formula<hard_swish>},
            {"IsInf", formula<is_infinite>},
            {"IsNaN", formula<is_nan>},
            {"LeakyRelu", formula<leaky_relu>},
            {"Less", binary<less>},
            {"LessOrEqual", binary<less_or_equal>},
            {"Log", unary<log>},
            {"Max", of_all<max>},
            {"Mean", mean},
            {"Min", of_all<min>},
            {"Mish", formula<mish>},
            {"Mod", modulo},
            {"Mul", binary<multiply>},
            {"Neg", unary<negate>},
            {"Not", unary<logical_not>},
            {"Or", binary<logical_or>},
            {"PRelu", parametric_relu},
            {"Pow", raise},
            {"Reciprocal", formula<reciprocal>},
            {"Relu", relu},
            {"Round", unary<round>},
            {"Selu", formula<selu>},
            {"Shrink", formula<shrink>},
            {"Sigmoid", unary<sigmoid>},
            {"Sign", unary<sign>},
            {"Sin", unary<sin>},
            {"Sinh", formula<sinh>},
            {"Softplus", formula<softplus>},
            {"Softsign", formula<softsign>},
            {"Sqrt", unary<sqrt>},
            {"Sub", binary<subtract>},
            {"Sum", of_all<add>},
            {"Tan", unary<tan>},
            {"Tanh", unary<tanh>},
            {"ThresholdedRelu", formula<thresholded_relu>},
            {"Where", where},
            {"Xor", exclusive_or}};
}

} // namespace kernhost::graph
