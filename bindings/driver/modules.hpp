#pragma once

#include "bindings/driver/session.hpp"
#include "bindings/module/compiled_source.hpp"

namespace kernhost::python::driver {

struct DriverModule {
    /// Null if the module came compiled, and the kernel's types are not known. Raises if it is
    /// known that there is no such kernel.
    [[nodiscard]] const KernelSignature* signature(const std::string& name) const;
    [[nodiscard]] std::shared_ptr<const Kernel> kernel(const std::string& name) const;

    Session* session = nullptr;
    std::shared_ptr<CompiledSource> code;
    bool is_from_source = false;
    /// For a linked module: the kernels of those of its parts that were compiled here.
    std::vector<KernelSignature> linked_kernels;
    std::map<std::string, std::shared_ptr<Buffer>> globals;
};

} // namespace kernhost::python::driver
