#pragma once

#include "bindings/module/script_objects.hpp"
#include "execution/recording.hpp"

namespace kernhost::python {

/// Whether a launch that is being recorded can reach no memory but the arrays and pictures among
/// `values`, from which `arguments` were packed. When in doubt, it says no.
bool uses_only_operands(const Device& device, const Recording& recording,
                        const KernelSignature& signature, std::span<PyObject* const> values,
                        std::span<const std::byte> arguments);

} // namespace kernhost::python
