#include "payload/archive.hpp"

#include "support/temporary_folder.hpp"

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <zstd.h>

namespace kernhost::payload {
namespace {

using Catch::Matchers::ContainsSubstring;
using testing::TemporaryFolder;

/// Empty entries, with names that the packer would never write.
std::string archive_with_names(const std::vector<std::string>& names) {
    std::string entries;
    for (const auto& name : names) {
        const EntryHeader header{0, static_cast<std::uint32_t>(name.size()), 0};
        entries.append(reinterpret_cast<const char*>(&header), sizeof header).append(name);
    }
    std::string archive(ZSTD_compressBound(entries.size()), '\0');
    archive.resize(
        ZSTD_compress(archive.data(), archive.size(), entries.data(), entries.size(), 1));
    return archive;
}

TEST_CASE("too many files are neither unpacked nor packed") {
    std::vector<std::string> names(max_entries + 1);
    for (std::size_t at = 0; at < names.size(); ++at) names[at] = std::to_string(at);
    TemporaryFolder folder;
    CHECK_THROWS_WITH(unpack_archive(archive_with_names(names), folder.path()),
                      "it holds more than 110000 files");
    folder.write("one more");
    CHECK_THROWS_WITH(pack_folder(folder.path(), 1), ContainsSubstring("at most 110000 files"));
}

TEST_CASE("joined archives unpack to the union of their folders") {
    TemporaryFolder first, second, target;
    const auto large = std::string(3'000'000, 'x') + "end";
    first.write("lib/large", large);
    first.write("empty");
    fs::permissions(second.write("lib/deep/program", "#!"), fs::perms::owner_all);

    unpack_archive(pack_folder(first.path(), 1) + pack_folder(second.path(), 1), target.path());
    CHECK((read_file(target.path() / "lib/large") == large));
    CHECK(read_file(target.path() / "empty").empty());
    CHECK(read_file(target.path() / "lib/deep/program") == "#!");
    CHECK(fs::status(target.path() / "lib/deep/program").permissions() == fs::perms{0755});
    CHECK(fs::status(target.path() / "empty").permissions() == fs::perms{0644});
}

TEST_CASE("the same files give the same bytes, whatever their order and times") {
    TemporaryFolder first, second;
    for (const auto* name : {"a", "b/c", "d"}) first.write(name, name);
    for (const auto* name : {"d", "a", "b/c"}) fs::last_write_time(second.write(name, name), {});
    CHECK(pack_folder(first.path(), 3) == pack_folder(second.path(), 3));
}

TEST_CASE("an entry cannot leave its folder") {
    const TemporaryFolder parent;
    const auto target = parent.path() / "target";
    fs::create_directory(target);
    const std::string name =
        GENERATE_REF(as<std::string>{}, "../out", "a/../../out", (parent.path() / "out").string(),
                     "", "a/", "a//b", ".", std::string("..\0x/out", 8));
    CHECK_THROWS_WITH(unpack_archive(archive_with_names({name}), target),
                      ContainsSubstring("the entry"));
    CHECK(fs::is_empty(target));
    CHECK_FALSE(fs::exists(parent.path() / "out"));
}

TEST_CASE("an entry cannot replace another") {
    const TemporaryFolder target;
    const auto archive = archive_with_names({"a..b"});
    CHECK_THROWS_WITH(unpack_archive(archive + archive, target.path()), "a..b is there twice");
}

TEST_CASE("an archive cut at any byte, or changed, is refused") {
    TemporaryFolder source;
    source.write("a", "first");
    source.write("b", "second");
    auto archive = pack_folder(source.path(), 1);
    for (std::size_t size = 1; size < archive.size(); ++size) {
        CHECK_THROWS_AS(unpack_archive(archive.substr(0, size), TemporaryFolder().path()),
                        DamageError);
    }
    archive.at(archive.find("second")) = 'S';
    CHECK_THROWS_AS(unpack_archive(archive, TemporaryFolder().path()), DamageError);
}

} // namespace
} // namespace kernhost::payload
