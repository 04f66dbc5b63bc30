#include "payload/runtime_store.hpp"

#include "payload/archive.hpp"
#include "payload/pieces.hpp"
#include "support/temporary_folder.hpp"

#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include <future>

namespace kernhost::payload {
namespace {

std::string single_file_holding(std::string_view text) {
    testing::TemporaryFolder source;
    source.write("text", text);
    return make_single_file("launcher", pack_folder(source.path(), 1));
}

/// An archive of one file, named as the piece is.
std::string piece(const std::string& name, Unpacking when) {
    testing::TemporaryFolder source;
    source.write(name, "text");
    const auto archive = pack_folder(source.path(), 1);
    return piece_label(name, when, archive.size()) + archive;
}

struct Store {
    testing::TemporaryFolder files;
    testing::TemporaryFolder cache;

    HeldRuntime start(std::string_view bytes) {
        return unpacked_runtime(SingleFile(files.write("kernhost", bytes)), cache.path());
    }

    fs::path start_days_ago(int days) {
        auto root = start(single_file_holding(std::to_string(days))).root;
        fs::last_write_time(root / ".in-use",
                            fs::file_time_type::clock::now() - std::chrono::days(days));
        return root;
    }
};

TEST_CASE_METHOD(Store, "a runtime is unpacked once, into a folder that follows its contents") {
    const auto root = start(single_file_holding("one")).root;
    CHECK(read_file(root / "text") == "one");
    write_file_atomically(root / "text", "left alone");
    CHECK(start(single_file_holding("one")).root == root);
    CHECK(read_file(root / "text") == "left alone");
    CHECK(read_file(start(single_file_holding("two")).root / "text") == "two");
}

TEST_CASE_METHOD(Store, "a change to any byte of the file is refused before unpacking") {
    const auto bytes = single_file_holding("text");
    for (std::size_t index = 0; index < bytes.size(); ++index) {
        auto changed = bytes;
        changed[index] ^= 1;
        CHECK_THROWS_AS(start(changed), DamageError);
        CHECK_THROWS_AS(start(bytes.substr(0, index)), DamageError);
    }
    CHECK(fs::is_empty(cache.path()));
}

TEST_CASE_METHOD(Store, "a failed unpacking leaves no runtime") {
    testing::TemporaryFolder source;
    source.write("text");
    const auto archive = pack_folder(source.path(), 1);
    CHECK_THROWS_AS(start(make_single_file("", archive + archive)), DamageError);
    CHECK(glob_paths(cache.path() / "runtimes/*").empty());
}

TEST_CASE_METHOD(Store, "unpacking clears old runtimes and leftovers, but none that is in use") {
    const auto oldest = start_days_ago(9);
    const auto held = hold_runtime(oldest);
    fs::last_write_time(oldest / ".in-use",
                        fs::file_time_type::clock::now() - std::chrono::days(9));
    const auto used_again = start_days_ago(8);
    const auto unused = start_days_ago(7);
    start(single_file_holding("8"));
    const auto leftover = cache.write("runtimes/scratch-killed/half").parent_path();

    const auto recent = start_days_ago(2);
    const auto newest = start_days_ago(1);
    CHECK(fs::exists(oldest / "text"));
    CHECK(fs::exists(used_again));
    CHECK(fs::exists(recent));
    CHECK(fs::exists(newest));
    CHECK_FALSE(fs::exists(unused));
    CHECK_FALSE(fs::exists(leftover));
    CHECK_FALSE(hold_runtime(unused).has_value());
}

TEST_CASE_METHOD(Store, "an on-demand piece stays in the file until threads ask for it") {
    const auto archive = piece("early", Unpacking::at_start) + piece("late", Unpacking::on_demand);
    const auto runtime = start(make_single_file("launcher", archive)).root;
    CHECK(fs::exists(runtime / "early"));
    CHECK_FALSE(fs::exists(runtime / "late"));

    const auto root = cache.path() / "pieces/one";
    const auto read = [&] {
        return read_file(unpacked_on_demand(runtime, "late", root).root / "late");
    };
    std::array readers{std::async(std::launch::async, read), std::async(std::launch::async, read)};
    for (auto& reader : readers) CHECK(reader.get() == "text");

    files.write("kernhost", single_file_holding("another version"));
    CHECK(read() == "text");
    fs::remove_all(root);
    CHECK_THROWS_WITH(read(), Catch::Matchers::ContainsSubstring("late.archive is missing"));
    write_file_atomically(files.write("lib/late.archive"), "damaged");
    CHECK_THROWS_WITH(unpacked_on_demand(files.path(), "late", root),
                      Catch::Matchers::ContainsSubstring("late.archive is damaged"));
    CHECK_FALSE(fs::exists(root));
}

TEST_CASE("pieces are left out by name, and a label that lies is refused") {
    const auto first = piece("first", Unpacking::at_start);
    const auto unnamed = first.substr(piece_label("", {}, 0).size());
    const auto second = piece("second", Unpacking::on_demand);
    const std::vector<std::string> names{"first", ""};
    CHECK(without_pieces(unnamed + first + second + first, names) == unnamed + second);
    CHECK_THROWS_AS(pieces_of(first.substr(0, first.size() - 1)), DamageError);
}

} // namespace
} // namespace kernhost::payload
