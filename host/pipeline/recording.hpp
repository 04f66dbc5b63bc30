#pragma once

#include "device/work_queue.hpp"
#include "pipeline/frame.hpp"

#include <set>

namespace kernhost {

/// A table of frame descriptors in pinned memory, which is on its way to the device.
struct ImageTableStaging {
    Array descriptors;
    std::vector<Image> images;
};

/// What a run of static stages did, and what they looked at to decide on it.
struct Recording {
    /// The frames as the first stage found them.
    std::vector<Frame> before;

    std::vector<Operation> operations;
    /// The stage that gave each operation.
    std::vector<std::size_t> stages;
    /// Operations that restore an uploaded array, needed only if something else writes to it.
    std::set<std::size_t> restores;
    std::vector<ImageTableStaging> tables;

    bool read_layouts = false;
    bool read_sources = false;
    std::set<std::string, std::less<>> read_arrays;
    std::set<std::string, std::less<>> published_arrays;
};

} // namespace kernhost
