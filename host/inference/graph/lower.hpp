#pragma once

#include "inference/graph/limits.hpp"
#include "inference/graph/onnx_file.hpp"

namespace kernhost::graph {

/// The contents of a file of weights, or null if there is no such file. The path is the model's
/// folder, joined with one of OnnxFile::weight_files().
using ReadFile = std::function<std::shared_ptr<const std::string>(const fs::path&)>;

/// The model as primitives, for inputs of these shapes. Folding may cost `allowance`, and more in
/// proportion to the size of the model's files.
///
/// Throws Unsupported, whose message begins with the node, as in "Conv 'stem': ...". Throws
/// InputError, which names the file, if the model is damaged or the shapes do not fit it.
Graph lower(const OnnxFile& file, std::span<const Shape> input_shapes, const ReadFile& read_file,
            std::uint64_t allowance = least_folding);

/// Throws Unsupported if the model needs an operator or an opset that lower() lacks. It is quick,
/// but lower() may still refuse an attribute, a shape or what a branch of an If holds.
void require_known_operators(const OnnxFile& file);

} // namespace kernhost::graph
