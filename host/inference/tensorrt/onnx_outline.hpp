#pragma once

#include "inference/graph/onnx_file.hpp"

namespace kernhost::tensorrt {

/// What an ONNX file declares. It is read here because TensorRT's parser drops the metadata, and
/// because an engine that is already built should cost neither the builder's memory nor ONNX
/// Runtime's.
struct OnnxOutline {
    /// Throws InputError if an input or an output has a type that TensorRT lacks.
    explicit OnnxOutline(const graph::OnnxFile& file);

    ModelInfo info;
    bool has_half_precision = false;
    bool is_quantised = false;
    /// The files that hold its weights, relative to it.
    std::set<std::string> weight_files;
};

} // namespace kernhost::tensorrt
