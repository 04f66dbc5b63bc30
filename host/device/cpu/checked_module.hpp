#pragma once

#include "core/elf_file.hpp"
#include "core/immovable.hpp"
#include "device/cpu/allocations.hpp"

#include <span>

namespace kernhost::cpu {

/// What the debug mode knows of a loaded module that was compiled with checks.
class CheckedModule : Immovable {
public:
    /// Null for a module without checks. Throws Error for one with checks outside the debug mode.
    static std::unique_ptr<CheckedModule> of(std::string_view image, DevicePtr base,
                                             std::span<const ElfSymbol> symbols);

    CheckedModule(std::string_view image, DevicePtr base, std::span<const ElfSymbol> symbols);

    /// Its code, constants and variables.
    [[nodiscard]] MemoryRange extent() const { return extent_; }
    /// A worker's variables, with offsets that count from MemoryAccess::anchor.
    [[nodiscard]] std::span<const ElfSymbol> thread_variables() const { return thread_variables_; }

    /// The "file:line" of each call, and of those that it was inlined into, innermost first. The
    /// cpu device's own headers are left out. Empty if the machine has no addr2line.
    [[nodiscard]] std::vector<std::string> places_of(std::span<const DevicePtr> returns) const;

private:
    std::string image_;
    MemoryRange extent_;
    std::vector<ElfSymbol> thread_variables_;
    std::vector<std::shared_ptr<void>> declared_variables_;
};

} // namespace kernhost::cpu
