#include "compile/includes.hpp"
#include "core/error.hpp"

#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

namespace kernhost {
namespace {

using Files = std::map<std::string, std::string>;
using Names = std::vector<std::string>;

ResolvedSource resolved(KernelSource source, const Files& files = {}) {
    if (source.file.empty()) source.file = "/app/stage.py";
    return resolve_includes(source, [&](const fs::path& path) -> std::optional<std::string> {
        const auto found = files.find(path.string());
        if (found == files.end()) return std::nullopt;
        return found->second;
    });
}

Names included(const KernelSource& source, const Files& files) {
    const auto result = resolved(source, files);
    Names names;
    for (const auto& origin : std::span(result.origins).subspan(1)) names.push_back(origin.file);
    CHECK(names.size() == result.unit.headers.size());
    return names;
}

TEST_CASE("quoted includes start beside their file, and angled ones do not") {
    const Files files = {{"/app/a.h", ""}, {"/lib/a.h", ""}, {"/lib/b.h", ""}};
    const auto through_lib = [&](const char* text) {
        return included({.text = text, .include_folders = {"/lib"}}, files);
    };
    CHECK(through_lib("#include \"a.h\"") == Names{"/app/a.h"});
    CHECK(through_lib("#include <a.h>") == Names{"/lib/a.h"});
    CHECK(through_lib("  # include /* why */ \"b.h\" // because") == Names{"/lib/b.h"});
    CHECK(through_lib("#if __has_include(<b.h>)\n#endif") == Names{"/lib/b.h"});
    CHECK(through_lib("// #include \"a.h\"\n/*\n#include \"a.h\"\n*/").empty());
}

TEST_CASE("include options are followed in every spelling, and taken out") {
    for (Names options : {Names{"-I/lib"}, Names{"-I", "/lib"}, Names{"-I /lib"},
                          Names{"--include-path=/none,/lib"}, Names{"--include-path", "/lib"}}) {
        options.emplace_back("-DX");
        const auto result =
            resolved({.text = "#include <b.h>", .options = options}, {{"/lib/b.h", ""}});
        CHECK(result.unit.headers.size() == 1);
        CHECK(result.unit.options == Names{"-DX"});
    }
    CHECK(included({.options = {"-include", "a.h"}}, {{"/app/a.h", ""}}) == Names{"/app/a.h"});
    CHECK_THROWS_WITH(resolved({.options = {"-I"}}),
                      "/app/stage.py: error: the option -I needs a value");
}

TEST_CASE("a file is read once however it is reached") {
    const Files files = {{"/app/a.h", "#include \"sub/b.h\""},
                         {"/app/sub/b.h", "#include \"../a.h\"\n#include <kernhost/image.cuh>"}};
    CHECK(included({.text = "#include \"a.h\"\n#include \"./sub/b.h\""}, files) ==
          Names{"/app/a.h", "/app/sub/b.h", "kernhost/image.cuh"});
}

TEST_CASE("text is led by its place, without byte order mark or carriage returns") {
    const auto result = resolved({.text = "\xEF\xBB\xBF#include \"a.h\"\r\n#include <stdio.h>",
                                  .file = "/app/say \"hi\".py",
                                  .first_line = 7},
                                 {{"/app/a.h", "\xEF\xBB\xBFint a;\r\n"}});
    REQUIRE(result.unit.headers.size() == 1);
    const auto& [name, text] = *result.unit.headers.begin();
    CHECK(text == "#line 1 \"/app/a.h\"\nint a;\n");
    CHECK(result.unit.text ==
          "#line 7 \"/app/say \\\"hi\\\".py\"\n#include \"" + name + "\"\n#include <stdio.h>\n");
}

TEST_CASE("a zero byte is refused, since it would cut the source short") {
    CHECK_THROWS_WITH(
        resolved({.text = std::string("a\nb\0c", 5), .first_line = 4}),
        Catch::Matchers::StartsWith("/app/stage.py:5: error: the source holds a zero"));
}

} // namespace
} // namespace kernhost
