#include "core/files.hpp"

#include "core/error.hpp"
#include "support/temporary_folder.hpp"

#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include <fstream>

namespace kernhost {
namespace {

using Paths = std::vector<fs::path>;

TEST_CASE("a file comes back as it was written") {
    testing::TemporaryFolder folder;
    std::string bytes(200'001, '\0');
    bytes.back() = '\xff';
    CHECK((read_file(folder.write("file", bytes)) == bytes));
}

TEST_CASE("a file that cannot be read is named with the cause") {
    const testing::TemporaryFolder folder;
    const auto missing = folder.path() / "missing";
    CHECK_THROWS_AS(read_file(missing), InputError);
    CHECK_THROWS_WITH(read_file(missing),
                      missing.string() + ": cannot be read: No such file or directory");
    CHECK_THROWS_WITH(read_file(folder.path()), Catch::Matchers::EndsWith("Is a directory"));
}

TEST_CASE("an atomic write leaves a reader the old file") {
    testing::TemporaryFolder folder;
    const auto file = folder.write("file", "old");
    std::ifstream reader(file);
    write_file_atomically(file, "new");
    std::string seen;
    reader >> seen;
    CHECK(seen == "old");
    CHECK(read_file(file) == "new");
}

TEST_CASE("a failed atomic write leaves nothing behind") {
    testing::TemporaryFolder folder;
    const auto taken = folder.write("taken/file").parent_path();
    CHECK_THROWS_AS(write_file_atomically(taken, "bytes"), Error);
    CHECK(Paths(fs::directory_iterator(folder.path()), {}) == Paths{taken});
}

TEST_CASE("a pattern's matches come in natural order") {
    testing::TemporaryFolder folder;
    const auto ten = folder.write("10.png");
    const auto nine = folder.write("9.jpg");
    folder.write("8.txt");
    CHECK(glob_paths(folder.path() / "*.{png,jpg}") == Paths{nine, ten});
    CHECK(glob_paths(folder.path() / "*.bmp").empty());
}

} // namespace
} // namespace kernhost
