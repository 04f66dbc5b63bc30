#pragma once

#include "core/files.hpp"

#include <set>

// NVIDIA's libraries are often installed where the system's loader does not look, such as in
// wheels. A library that is loaded first by its path then answers to its soname.

namespace kernhost {

/// Whether `soname` is one of NVIDIA's that may need preloading. The driver never does, because
/// the device has loaded the right one.
bool is_nvidia_library(std::string_view soname);

class Preloader {
public:
    /// With `now`, a copy is passed over if any function that it calls is missing.
    enum class Binding : std::uint8_t { lazy, now };

    explicit Preloader(std::vector<fs::path> folders, Binding binding = Binding::lazy);

    /// Loads `soname` from the first folder that has a working copy, or else from wherever the
    /// system finds it. Returns false if there is none.
    bool load(const std::string& soname);

    /// Loads the NVIDIA libraries that `library` needs, looking beside it first. It leaves any that
    /// it cannot find to the system, which names them if `library` then fails to load.
    void load_needs_of(const fs::path& library);

private:
    bool load_from(const std::vector<fs::path>& folders, const std::string& soname);

    std::vector<fs::path> folders_;
    int flags_;
    /// Libraries may need each other, so each file's needs are followed only once.
    std::set<fs::path> followed_;
};

} // namespace kernhost
