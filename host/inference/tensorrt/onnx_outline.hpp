#pragma once

#include "inference/model.hpp"

#include <set>

namespace kernhost::tensorrt {

/// What an ONNX file declares. It is read here because TensorRT's parser drops the metadata, and
/// because an engine that is already built should cost neither the builder's memory nor ONNX
/// Runtime's.
struct OnnxOutline {
    /// Throws Error if the bytes are no such model, or a tensor is not of numbers.
    explicit OnnxOutline(std::string_view bytes);

    ModelInfo info;
    bool has_half_precision = false;
    bool is_quantised = false;
    /// The files that hold its weights, relative to it.
    std::set<std::string> weight_files;
};

} // namespace kernhost::tensorrt
