#pragma once

#include "inference/graph/graph.hpp"

// Single values and pointwise functions as CUDA text.

namespace kernhost::engine {

/// The type that kernels compute in. Every kind of float is a `float`.
std::string_view value_type(DType dtype);

/// The type of an element in memory.
std::string_view stored_type(DType dtype);

std::string literal(double value, DType dtype);

/// Empty unless all of the constant's elements are equal.
std::optional<std::string> uniform_literal(const graph::Node& constant);

/// `arguments` are names or literals. `rough` allows errors that a half would hide.
std::string function_text(graph::Function function, DType dtype,
                          std::span<const std::string> arguments, bool rough);

/// Two values of a sum, a product, a minimum or a maximum as one.
std::string combination_text(graph::Reduction reduction, DType dtype, const std::string& first,
                             const std::string& second);

} // namespace kernhost::engine
