#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace kernhost::cpu {

struct ElfSymbol {
    enum class Kind : std::uint8_t { variable, thread_variable, other };

    /// Demangled.
    std::string name;
    /// A constant is not a variable: writing to it would fault.
    Kind kind = Kind::other;
    /// From the address at which the object is loaded.
    std::uint64_t offset = 0;
    std::uint64_t size = 0;
};

/// The symbols that a shared object defines, hidden ones too. Throws Error for any other bytes.
std::vector<ElfSymbol> symbols_of(std::string_view image);

} // namespace kernhost::cpu
