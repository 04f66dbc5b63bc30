#include "support/temporary_folder.hpp"

#include "core/error.hpp"

namespace kernhost::testing {

TemporaryFolder::TemporaryFolder() {
    auto pattern = (fs::temp_directory_path() / "kernhost-test-XXXXXX").string();
    if (mkdtemp(pattern.data()) == nullptr) throw Error("cannot make {}", pattern);
    path_ = pattern;
}

TemporaryFolder::~TemporaryFolder() {
    std::error_code ignored;
    fs::remove_all(path_, ignored);
}

fs::path TemporaryFolder::write(const fs::path& relative, std::string_view bytes) {
    auto file = path_ / relative;
    fs::create_directories(file.parent_path());
    write_file_atomically(file, bytes);
    return file;
}

} // namespace kernhost::testing
