#pragma once

#include "core/files.hpp"
#include "core/immovable.hpp"

namespace kernhost::testing {

class TemporaryFolder : Immovable {
public:
    TemporaryFolder();
    ~TemporaryFolder();

    [[nodiscard]] const fs::path& path() const { return path_; }
    /// Writes a file, making its folders, and returns its path.
    fs::path write(const fs::path& relative, std::string_view bytes = {});

private:
    fs::path path_;
};

} // namespace kernhost::testing
