#pragma once

#include "inference/engine/precompile.hpp"
#include "spec/spec.hpp"

// A pipeline's models, planned and compiled for a GPU that need not be present.

namespace kernhost {

/// What became of one ONNX model.
struct ModelPlans {
    /// It is 0 if the model was refused, or leaves sizes free that only a run settles.
    std::size_t count = 0;
    /// If the built-in engine cannot run the model, this says so and why.
    std::string refusal;
};

/// Plans the spec's model of that number, for every size of batch that its sources can form, so
/// `options.expected` is ignored. Throws Error if the model is damaged or cannot be compiled.
ModelPlans plan_model(const PipelineSpec& spec, std::size_t number, const Compiler& compiler,
                      engine::PrecompileOptions options, const RuntimeLayout& layout);

/// False for a TensorRT engine.
bool is_onnx(const ModelSpec& model);

} // namespace kernhost
