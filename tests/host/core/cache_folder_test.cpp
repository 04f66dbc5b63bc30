#include "core/cache_folder.hpp"

#include "core/error.hpp"
#include "support/scoped_variable.hpp"
#include "support/temporary_folder.hpp"

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

namespace kernhost {
namespace {

using Catch::Matchers::ContainsSubstring;
using testing::ScopedVariable;

constexpr uid_t stranger = 54321;

fs::path make_folder(const fs::path& path, mode_t mode) {
    fs::create_directories(path);
    REQUIRE(chmod(path.c_str(), mode) == 0);
    return path;
}

void give_away(const fs::path& path, uid_t user, gid_t group) {
    if (chown(path.c_str(), user, group) != 0) SKIP("only root can give a folder away");
}

/// An environment that points nowhere but into a temporary folder that others may enter.
struct Machine {
    testing::TemporaryFolder temporary;
    fs::path root = make_folder(fs::canonical(temporary.path()), 0755);
    ScopedVariable chosen{"KERNHOST_CACHE", std::nullopt};
    ScopedVariable xdg{"XDG_CACHE_HOME", std::nullopt};
    ScopedVariable home{"HOME", make_folder(root / "home", 0755).string()};
};

/// For tests of what others can do below `folder`, which a private TMPDIR would hide.
void require_reachable(const fs::path& folder) {
    for (auto path = folder; path != path.root_path(); path = path.parent_path()) {
        if ((fs::status(path).permissions() & fs::perms::others_exec) == fs::perms::none) {
            SKIP("other users cannot enter the temporary folder");
        }
    }
}

TEST_CASE_METHOD(Machine, "KERNHOST_CACHE comes before XDG_CACHE_HOME, and that before HOME") {
    CHECK(cache_folder() == root / "home/.cache/kernhost");
    xdg.set("relative");
    CHECK(cache_folder() == root / "home/.cache/kernhost");
    xdg.set(root / "xdg");
    CHECK(cache_folder() == root / "xdg/kernhost");
    chosen.set(root / "chosen/");
    CHECK(cache_folder() == root / "chosen");
}

TEST_CASE_METHOD(Machine, "a default that cannot be made is passed over, a chosen folder is not") {
    const auto file = temporary.write("file");
    xdg.set(file);
    CHECK(cache_folder() == root / "home/.cache/kernhost");
    chosen.set(file / "cache");
    CHECK_THROWS_WITH(cache_folder(), ContainsSubstring("cannot be made: Not a directory"));
    chosen.set(file);
    CHECK_THROWS_WITH(cache_folder(), ContainsSubstring("is not a folder"));
}

TEST_CASE_METHOD(Machine, "the cache folder is private whatever the umask") {
    chosen.set(root / "a/b");
    const auto before = umask(GENERATE(0, 0277));
    const auto folder = cache_folder();
    umask(before);
    CHECK(fs::status(folder).permissions() == fs::perms::owner_all);
    CHECK(fs::status(folder.parent_path()).permissions() == fs::perms::owner_all);
}

TEST_CASE_METHOD(Machine, "a cache folder that others can write is refused") {
    chosen.set(make_folder(root / "open", GENERATE(0770, 0707, 01777)));
    CHECK_THROWS_AS(cache_folder(), InputError);
    CHECK_THROWS_WITH(cache_folder(), ContainsSubstring("chmod 700"));
}

TEST_CASE_METHOD(Machine, "a cache folder that others could swap is refused") {
    require_reachable(root);
    const auto parent = make_folder(root / "parent", 0777);
    fs::create_symlink(parent, root / "link");
    chosen.set(root / GENERATE("parent/a/cache", "link/a/cache"));
    CHECK_THROWS_WITH(cache_folder(), ContainsSubstring("chmod go-w " + parent.string()));
    CHECK(fs::is_empty(parent));

    SECTION("unless the parent is sticky") { make_folder(parent, 01777); }
    SECTION("unless they cannot reach it") { make_folder(root, 0700); }
    CHECK(cache_folder() == parent / "a/cache");
}

TEST_CASE_METHOD(Machine, "another user's or group's folder is refused") {
    require_reachable(root);
    const auto theirs = make_folder(root / "theirs", 0755);
    give_away(theirs, stranger, stranger);
    chosen.set(theirs);
    CHECK_THROWS_WITH(cache_folder(), ContainsSubstring("it belongs to another user"));
    chosen.set(theirs / "cache");
    CHECK_THROWS_WITH(cache_folder(), ContainsSubstring("theirs belongs to another user"));
    give_away(make_folder(theirs, 0775), geteuid(), stranger);
    CHECK_THROWS_WITH(cache_folder(), ContainsSubstring("chmod go-w"));
}

TEST_CASE_METHOD(Machine, "a user with no home gets a folder under the temporary one") {
    require_reachable(root);
    const auto shared = make_folder(root / "tmp", 01777);
    const ScopedVariable tmpdir("TMPDIR", shared.string());
    give_away(temporary.write("probe"), stranger, stranger);
    const auto expected = shared / formatted("kernhost-{}", stranger);
    const auto accepted = [&] {
        const auto child = fork();
        if (child == 0) {
            try {
                _exit(setuid(stranger) == 0 && cache_folder() == expected ? 0 : 1);
            } catch (const InputError&) {
                _exit(2);
            }
        }
        int status = -1;
        waitpid(child, &status, 0);
        return status == 0;
    };
    CHECK(accepted());

    fs::rename(expected, shared / "elsewhere");
    fs::create_symlink(shared / "elsewhere", expected);
    CHECK_FALSE(accepted());
}

} // namespace
} // namespace kernhost
