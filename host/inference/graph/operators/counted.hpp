#pragma once

#include "inference/graph/operators/operation.hpp"

// Tensors whose size depends on values, as NonZero's and NonMaxSuppression's do. Such an axis is
// made as long as it can ever be, and a count says at run time how much of it is real. The rest
// holds arbitrary values, which the operators here keep from reaching a result.

namespace kernhost::graph {

/// A number of things that is known only at run time.
struct Count {
    /// An int64 scalar, from 0 to `most`.
    Term actual;
    std::int64_t most = 0;
};

/// An ONNX tensor as it is lowered. One with no count is simply its term.
struct Value {
    Term term;
    std::optional<Count> count;

    /// In a counted tensor, each thing takes `unit` positions at the start of this axis.
    std::optional<std::size_t> axis;
    std::int64_t unit = 1;

    /// A tensor with a count and no axis holds sizes. These are its elements when the count is at
    /// its most, and how much each grows when the count grows by 1.
    Shape sizes;
    Shape slopes;

    /// For a counted tensor: bools that broadcast against it, and say which elements are real.
    [[nodiscard]] Term is_real() const;
};

using Values = std::vector<Value>;

Values uncounted(const Terms& terms);

/// The term as a counted tensor, or cut to its size if the count is constant.
Value counted_along(Term term, std::size_t axis, const Count& count);

/// Lowers a node of which an input has a count. `lowering` is how it is done without one.
Values lower_counted(Operation& op, const std::vector<std::optional<Value>>& inputs,
                     Lowering lowering);

// The operators that make a count.
Value non_zero(const Value& input);
Value non_max_suppression(Operation& op, const std::vector<std::optional<Value>>& inputs);

} // namespace kernhost::graph
