#include "inference/tensorrt/onnx_outline.hpp"

#include "core/error.hpp"

#include <algorithm>
#include <array>

namespace kernhost::tensorrt {
namespace {

/// The types that TensorRT takes and gives.
constexpr std::array element_types{dtypes::float32, dtypes::float16, dtypes::uint8,  DType{'i', 1},
                                   dtypes::int32,   DType{'i', 8},   dtypes::boolean};

} // namespace

OnnxOutline::OnnxOutline(const graph::OnnxFile& file)
    : info(file.info()), weight_files(file.weight_files()) {
    for (const auto* tensors : {&info.inputs, &info.outputs}) {
        for (const auto& tensor : *tensors) {
            if (std::ranges::count(element_types, tensor.dtype) > 0) continue;
            throw InputError("{}: is not an ONNX model that can be loaded: '{}' is not a tensor of "
                             "numbers of a type that TensorRT has",
                             info.file.string(), tensor.name);
        }
    }
    for (const auto& input : info.inputs) has_half_precision |= input.dtype == dtypes::float16;
    for (const auto& [name, weight] : file.graph().weights) {
        has_half_precision |= weight.dtype() == dtypes::float16;
    }
    is_quantised = std::ranges::any_of(file.graph().nodes, [](const graph::OnnxNode& node) {
        return node.type == "QuantizeLinear" || node.type == "DequantizeLinear";
    });
}

} // namespace kernhost::tensorrt
