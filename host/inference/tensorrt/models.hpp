#pragma once

#include "inference/load_model.hpp"

namespace kernhost::tensorrt {

// Both need a GPU, and throw InputError naming the file and the cause.

std::unique_ptr<Model> load_engine(const ModelRequest& request, const DeviceResources& resources,
                                   const RuntimeLayout& layout, const LibrarySearch& libraries);

/// Takes minutes, unless the cache has an engine for it.
std::unique_ptr<Model> load_onnx(const ModelRequest& request, const DeviceResources& resources,
                                 const RuntimeLayout& layout, const LibrarySearch& libraries);

} // namespace kernhost::tensorrt
