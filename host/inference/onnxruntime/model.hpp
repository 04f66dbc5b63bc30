#pragma once

#include "inference/load_model.hpp"

namespace kernhost::onnx {

/// Loads an ONNX file into ONNX Runtime: the CPU build inside the file on the cpu device, and an
/// installed GPU build on a GPU. Throws InputError naming the file and the cause.
std::unique_ptr<Model> load(const ModelRequest& request, const DeviceResources& resources,
                            const RuntimeLayout& layout, const LibrarySearch& libraries);

} // namespace kernhost::onnx
