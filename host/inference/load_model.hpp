#pragma once

#include "core/library_search.hpp"
#include "core/runtime_layout.hpp"
#include "inference/model.hpp"

namespace kernhost {

struct ModelRequest {
    fs::path file;
    std::shared_ptr<const std::string> bytes;
    Precision precision = Precision::tf32;
};

/// Throws InputError naming the file and the cause.
std::unique_ptr<Model> load_model(const ModelRequest& request, const DeviceResources& resources,
                                  const RuntimeLayout& layout, const LibrarySearch& libraries);

} // namespace kernhost
