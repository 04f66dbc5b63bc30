#pragma once

#include "core/files.hpp"

namespace kernhost {

/// Finds NVIDIA's libraries and headers wherever they are usually installed, in any version.
class LibrarySearch {
public:
    /// `sites` are outside package folders, which come first. `root` stands in for "/" in tests.
    explicit LibrarySearch(std::vector<fs::path> sites = {}, fs::path root = "/");

    /// The folders that exist and may hold a library, in order of preference.
    [[nodiscard]] std::vector<fs::path> folders() const;

    /// Every `STEM.so` and `STEM.so.*` that differs, by folder and then newest first. When the
    /// environment variable `override_variable` names a file or a folder, only that is searched.
    [[nodiscard]] std::vector<fs::path> find(std::string_view stem,
                                             const char* override_variable = nullptr) const;

private:
    std::vector<fs::path> sites_;
    fs::path root_;
};

} // namespace kernhost
