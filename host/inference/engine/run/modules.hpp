#pragma once

#include "compile/compiler.hpp"
#include "inference/engine/code/kernel_text.hpp"

#include <list>

namespace kernhost::engine {

/// Names a kernel by its text, and by the headers that it is built on.
std::string key_of(const KernelCode& code);

/// Compiled kernels. A module has one or several, each in a namespace named after its key.
class Modules {
public:
    /// Where a kernel is.
    struct Place {
        const CompiledModule* module = nullptr;
        const KernelSignature* signature = nullptr;
    };

    /// Empty if none of the modules has it.
    [[nodiscard]] std::optional<Place> find(const KernelCode& code) const;
    void add(CompiledModule module);
    [[nodiscard]] const std::list<CompiledModule>& all() const { return modules_; }
    /// Those of the modules that have one of these kernels.
    [[nodiscard]] Modules only_for(std::span<const KernelCode* const> kernels) const;

private:
    std::list<CompiledModule> modules_;
};

/// Turns generated kernels into modules for one device.
struct KernelCompiler {
    Compiler compiler;
    CodeForm form = CodeForm::native;
    /// A C++ compiler takes long to start, so the cpu device's modules have several kernels.
    std::size_t kernels_in_a_module = 1;

    /// The target, or an earlier GPU if this compiler for GPUs is too old to know it.
    [[nodiscard]] Target within_reach(Target target) const;
    /// Adds those that `modules` lacks, using all cores. `title` is for the progress bar.
    void compile(std::span<const KernelCode* const> kernels, Modules& modules,
                 const std::string& title) const;
};

} // namespace kernhost::engine
