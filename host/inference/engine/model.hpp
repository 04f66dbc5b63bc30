#pragma once

#include "inference/load_model.hpp"

namespace kernhost::engine {

/// Loads an ONNX file into the built-in engine. Throws InputError for a damaged model. This and the
/// model's runners throw graph::Unsupported for one that the engine refuses: at once if its sizes
/// are fixed, and otherwise when they become known.
std::unique_ptr<Model> load(const ModelRequest& request, const DeviceResources& resources,
                            const RuntimeLayout& layout, const LibrarySearch& libraries);

} // namespace kernhost::engine
