#include "compile/compiler.hpp"
#include "compile/kernel_cache.hpp"
#include "compile/module_format.hpp"
#include "core/error.hpp"
#include "support/scoped_variable.hpp"
#include "support/temporary_folder.hpp"

#include <catch2/catch_test_macros.hpp>

#include <atomic>
#include <thread>

namespace kernhost {
namespace {

using testing::ScopedVariable;

class CountingBackend final : public CompilerBackend {
public:
    CountingBackend(std::string identity, std::string log, int& compilations)
        : identity_(std::move(identity)), log_(std::move(log)), compilations_(&compilations) {}

    std::string identity() override { return identity_; }
    CompiledModule compile(const TranslationUnit& unit) override {
        ++*compilations_;
        return {.image = unit.text, .log = log_};
    }

private:
    std::string identity_;
    std::string log_;
    int* compilations_;
};

struct CacheFixture {
    testing::TemporaryFolder folder;
    std::string identity = "one";
    std::string log;
    CompiledModule module;

    /// With a new Compiler each time, as another process would have.
    bool compiles(const KernelSource& source) {
        int compilations = 0;
        module =
            Compiler(std::make_unique<CountingBackend>(identity, log, compilations), folder.path())
                .compile(source);
        return compilations > 0;
    }

    std::vector<fs::path> entries() const { return glob_paths(folder.path() / "kernels/*"); }
};

TEST_CASE_METHOD(CacheFixture, "the key holds all that decides the module") {
    folder.write("a.h", "#include \"b.h\"");
    folder.write("b.h", "1");
    KernelSource source{.text = "#include \"a.h\"", .file = folder.path() / "stage.py"};
    CHECK(compiles(source));
    CHECK_FALSE(compiles(source));
    SECTION("text") { source.text += " "; }
    SECTION("a nested include") { folder.write("b.h", "2"); }
    SECTION("options") { source.options = {"-DX"}; }
    SECTION("instances") { source.instances = {"k<int>"}; }
    SECTION("compiler") { identity = "two"; }
    CHECK(compiles(source));
    CHECK_FALSE(compiles(source));
}

TEST_CASE_METHOD(CacheFixture, "a moved source is not compiled again, and its warnings move too") {
    const auto old_header = folder.write("old/a.h", "1").string();
    const auto new_header = folder.write("new/a.h", "1").string();
    const auto old_script = (folder.path() / "old/stage.py").string();
    const auto new_script = (folder.path() / "new/renamed.py").string();
    log = old_script + ":12: warning: x\n" + old_header + ":1:5: warning: y";
    CHECK(compiles({.text = "#include \"a.h\"", .file = old_script, .first_line = 10}));
    CHECK(module.log == log);
    CHECK_FALSE(compiles({.text = "#include \"a.h\"", .file = new_script, .first_line = 100}));
    CHECK(module.log == new_script + ":102: warning: x\n" + new_header + ":1:5: warning: y");
}

TEST_CASE_METHOD(CacheFixture, "code that holds its own position is compiled again when it moves") {
    for (KernelSource source :
         {KernelSource{.text = "int a = __LINE__;"}, KernelSource{.text = "assert(a);"},
          KernelSource{.options = {"-lineinfo"}}}) {
        CHECK(compiles(source));
        CHECK_FALSE(compiles(source));
        source.first_line = 2;
        CHECK(compiles(source));
    }
}

TEST_CASE_METHOD(CacheFixture, "a damaged entry is replaced") {
    CHECK(compiles({.text = "int a;"}));
    const auto entry = entries().at(0);
    auto bytes = read_file(entry);
    SECTION("changed") { bytes.at(bytes.find("int a")) = 'u'; }
    SECTION("cut short") { bytes.pop_back(); }
    SECTION("empty") { bytes.clear(); }
    write_file_atomically(entry, bytes);
    CHECK(compiles({.text = "int a;"}));
    CHECK_FALSE(compiles({.text = "int a;"}));
}

TEST_CASE_METHOD(CacheFixture, "a cache that cannot be written only costs time") {
    folder.write("kernels", "A file in the way stops even root.");
    CHECK(compiles({.text = "int a;"}));
    CHECK(compiles({.text = "int a;"}));
    CHECK(module.image.ends_with("int a;\n"));
}

TEST_CASE_METHOD(CacheFixture, "the least recently used entries go first") {
    const testing::ScopedVariable limit("KERNHOST_CACHE_MB", "1");
    const auto large = [](char letter) {
        return KernelSource{.text = std::string(400'000, letter)};
    };
    const auto let_a_day_pass = [&] {
        for (const auto& file : fs::directory_iterator(folder.path() / "kernels")) {
            fs::last_write_time(file, file.last_write_time() - std::chrono::days(1));
        }
    };
    const auto abandoned = folder.write("kernels/.partial-1-0");
    for (const char letter : {'a', 'b', 'a', 'c'}) {
        compiles(large(letter));
        let_a_day_pass();
    }
    CHECK(entries().size() == 2);
    CHECK_FALSE(fs::exists(abandoned));
    CHECK_FALSE(compiles(large('a')));
    CHECK_FALSE(compiles(large('c')));
    CHECK(compiles(large('b')));
}

TEST_CASE("the cache's limit comes from the environment") {
    const auto limit_for = [](const char* value) {
        const testing::ScopedVariable limit("KERNHOST_CACHE_MB", value);
        return kernel_cache_limit();
    };
    CHECK(limit_for("") == 256U << 20);
    CHECK(limit_for("0") == 0);
    CHECK_THROWS_AS(limit_for("1GB"), InputError);
    CHECK_THROWS_AS(limit_for("-1"), InputError);
}

TEST_CASE("users of one folder never see a part of an entry") {
    const testing::TemporaryFolder folder;
    const CompiledModule module{.image = std::string(200'000, 'x')};
    KernelCache(folder.path(), 1 << 20).store("key", module);
    std::atomic<int> misses = 0;
    const auto work = [&] {
        const KernelCache cache(folder.path(), 1 << 20);
        for (int round = 0; round < 30; ++round) {
            cache.store("key", module);
            if (!cache.find("key")) ++misses;
        }
    };
    {
        const std::jthread first(work);
        const std::jthread second(work);
        work();
    }
    CHECK(misses == 0);
}

TEST_CASE("a module survives serialisation") {
    const Parameter pointer{.name = "in",
                            .type = "const float*",
                            .kind = Parameter::Kind::pointer,
                            .dtype = dtypes::float32,
                            .points_to_const = true,
                            .size = 8,
                            .offset = 304};
    const CompiledModule module{
        .image = std::string("\0\xff", 2),
        .kernels = {{.name = "k", .symbol = "_Z1k", .parameters = {{.size = 300}, pointer}}},
        .log = "warning"};
    const auto copy = deserialised_module(serialised(module)).value();
    CHECK(copy.image == module.image);
    CHECK(copy.log == "warning");
    const auto& kernel = copy.kernels.at(0);
    CHECK(kernel.name + kernel.symbol == "k_Z1k");
    CHECK_FALSE(kernel.parameters.at(0).dtype);
    const auto& in = kernel.parameters.at(1);
    CHECK(in.type + in.name == "const float*in");
    CHECK((in.kind == pointer.kind && in.dtype == pointer.dtype && in.points_to_const));
    CHECK(kernel.argument_bytes() == 312);
}

} // namespace
} // namespace kernhost
