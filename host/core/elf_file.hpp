#pragma once

#include "core/files.hpp"

// Reads 64-bit ELF shared objects without loading them. Any other bytes, or an object that is cut
// short, have no symbols and need no libraries.

namespace kernhost {

struct ElfSymbol {
    enum class Kind : std::uint8_t { variable, thread_variable, other };

    /// The name is demangled.
    std::string name;
    /// A constant is not a variable, because writing to it would fault.
    Kind kind = Kind::other;
    /// The offset counts from the address at which the object is loaded.
    std::uint64_t offset = 0;
    std::uint64_t size = 0;
};

bool is_shared_object(std::string_view image);

/// The symbols that the object defines, including hidden ones.
std::vector<ElfSymbol> symbols_of(std::string_view image);

/// The sonames of the libraries that the file was linked with.
std::vector<std::string> needed_libraries(const fs::path& file);

/// Lets the object load under an older glibc than it was linked with. The linker ties functions
/// such as `exp` to their newest versions, though any version serves a kernel as well.
void forget_symbol_versions(std::string& image);

} // namespace kernhost
