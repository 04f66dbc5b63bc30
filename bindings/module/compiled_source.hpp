#pragma once

#include "bindings/module/scope.hpp"

namespace kernhost::python {

/// Reads includes through `snapshot`, unless it is null.
CompiledModule compile_with(const Compiler& compiler, const KernelSource& source,
                            const std::shared_ptr<Snapshot>& snapshot);

/// Source compiled for a context. Under `check --arch` that is the named GPU, and the code for
/// the device at hand is made only if a kernel is really launched.
class CompiledSource : Immovable {
public:
    CompiledSource(std::shared_ptr<Context> context, KernelSource source,
                   std::shared_ptr<Snapshot> snapshot);
    /// Loads code that was compiled elsewhere. It may list none of its kernels.
    CompiledSource(std::shared_ptr<Context> context, CompiledModule compiled);

    [[nodiscard]] const std::shared_ptr<Context>& context() const { return context_; }
    [[nodiscard]] const CompiledModule& compiled() const { return compiled_; }

    Module& module();
    std::shared_ptr<const Kernel> kernel(std::size_t index);

private:
    void load();

    std::shared_ptr<Context> context_;
    KernelSource source_;
    std::shared_ptr<Snapshot> snapshot_;
    CompiledModule compiled_;
    std::shared_ptr<Module> module_;
};

} // namespace kernhost::python
