#include "core/elf_file.hpp"

#include <catch2/catch_test_macros.hpp>

#include <dlfcn.h>

#include <algorithm>

namespace kernhost {
namespace {

/// glibc's libm needs libc, and asks it for versioned symbols.
fs::path maths_library() {
    void* library = dlopen("libm.so.6", RTLD_LAZY);
    Dl_info found{};
    REQUIRE(dladdr(dlsym(library, "cbrt"), &found) != 0);
    return found.dli_fname;
}

TEST_CASE("a library names the libraries that it needs", "[elf]") {
    CHECK(std::ranges::count(needed_libraries(maths_library()), "libc.so.6") == 1);
    CHECK(needed_libraries("/no/such/library.so").empty());
    CHECK(needed_libraries(maths_library().parent_path()).empty());
}

TEST_CASE("forgetting symbol versions rewrites an object in place, once", "[elf]") {
    const auto original = read_file(maths_library());
    auto image = original;
    forget_symbol_versions(image);
    CHECK((image != original));
    CHECK(image.size() == original.size());
    CHECK(is_shared_object(image));
    auto again = image;
    forget_symbol_versions(again);
    CHECK((again == image));
}

TEST_CASE("text and a library that is cut short are not shared objects", "[elf]") {
    const auto whole = read_file(maths_library());
    for (const auto& bytes : {std::string(), std::string(".version 8.0"), whole.substr(0, 20),
                              whole.substr(0, whole.size() / 2)}) {
        CHECK_FALSE(is_shared_object(bytes));
        CHECK(symbols_of(bytes).empty());
        auto image = bytes;
        forget_symbol_versions(image);
        CHECK((image == bytes));
    }
}

} // namespace
} // namespace kernhost
