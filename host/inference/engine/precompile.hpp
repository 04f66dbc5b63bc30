#pragma once

#include "compile/compiler.hpp"
#include "inference/load_model.hpp"

namespace kernhost::engine {

struct PrecompileOptions {
    /// The GPU, which need not be present. The request's compiler must be for it.
    int architecture = 0;
    CodeForm form = CodeForm::native;
    /// The input shapes of the runs to prepare for, as ModelRunner::warm_up takes them. If there
    /// are none, it is one frame of the model's own fixed shapes.
    std::vector<std::vector<Shape>> expected;
    /// Where an app keeps its plans for this GPU: plans/KIND, with KIND as in
    /// compile/precompiled.hpp. If it is empty, the plans are only made and compiled.
    fs::path folder;
};

/// Plans a model, compiles its kernels, and runs the reference that the plans are checked against
/// on the GPU's first run. Gives the number of plans, which is 0 if no shapes are known. Throws
/// graph::Unsupported if the engine refuses the model, and InputError if it is damaged.
std::size_t precompile(const ModelRequest& request, const PrecompileOptions& options,
                       const RuntimeLayout& layout);

} // namespace kernhost::engine
