#pragma once

#include "bindings/script_objects.hpp"

namespace kernhost::python {

struct PackedArguments {
    std::vector<std::byte> bytes;
    std::vector<Operand> operands;
};

/// Converts Python values to the kernel's C types. Raises TypeError naming the parameter.
PackedArguments pack_arguments(const std::shared_ptr<Context>& context,
                               const KernelSignature& signature, const py::args& values);

/// As in "brighten(unsigned char* luma, int amount)".
std::string declaration_of(const KernelSignature& signature);

} // namespace kernhost::python
