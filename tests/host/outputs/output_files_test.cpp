#include "core/error.hpp"
#include "outputs/output_files.hpp"
#include "support/temporary_folder.hpp"

#include <catch2/catch_test_macros.hpp>

namespace kernhost::testing {
namespace {

using Names = std::vector<std::string>;

TEST_CASE("sources' names become safe parts of file names that all differ") {
    const Names names = {"a/gate.mp4",         "b/gate.mkv", "gate-2", "camera.2", "pictures/",
                         "scene:seed=1",       "*.jpg",      "..",     "-rf x",    "caf\xc3\xa9",
                         std::string(300, 'n')};
    CHECK(file_name_parts(names) == Names{"gate", "gate-2", "gate-2-2", "camera_2", "pictures",
                                          "scene_seed_1", "source", "source-2", "rf_x",
                                          "caf\xc3\xa9", std::string(64, 'n')});
}

TEST_CASE("an input is recognised under another name") {
    TemporaryFolder folder;
    const auto picture = folder.write("in/a.jpg");
    fs::create_directory_symlink("in", folder.path() / "link");
    InputFiles inputs;
    inputs.add_source(folder.path() / "link");
    CHECK_THROWS_AS(inputs.check_replaceable(picture), InputError);
    CHECK_THROWS_AS(inputs.check_replaceable(folder.path()), InputError);
    CHECK_NOTHROW(inputs.check_replaceable(folder.write("a.jpg")));
}

TEST_CASE("checking a folder leaves nothing in it") {
    const TemporaryFolder folder;
    check_can_create_in(folder.path(), "out");
    CHECK(fs::is_empty(folder.path()));
    CHECK_THROWS_AS(check_can_create_in(folder.path() / "absent", "out"), InputError);
}

} // namespace
} // namespace kernhost::testing
