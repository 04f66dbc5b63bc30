#pragma once

#include "compile/kernel_scan.hpp"
#include "compile/signature.hpp"
#include "core/elf_file.hpp"

#include <span>

namespace kernhost::cpu {

/// The kernels that a module offers: the code that lists them, and then their signatures.
class KernelTable {
public:
    KernelTable(std::string_view preprocessed, std::span<const std::string> instances);

    /// C++ to append to the source, which defines the module's entry point.
    [[nodiscard]] std::string code() const;

    /// `symbols` are those of the module that was built with `code()`.
    [[nodiscard]] std::vector<KernelSignature> signatures(std::span<const ElfSymbol> symbols) const;

    /// Names that several kernels share, which are left out because a name must pick one.
    [[nodiscard]] const std::vector<std::string>& overloaded() const { return overloaded_; }

private:
    std::vector<KernelDefinition> kernels_;
    std::vector<std::string> overloaded_;
};

} // namespace kernhost::cpu
