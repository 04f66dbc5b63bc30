#pragma once

#include "bindings/script_objects.hpp"

namespace kernhost::python {

struct PackedArguments {
    std::vector<std::byte> bytes;
    std::vector<Operand> operands;
};

/// Converts Python values to the kernel's C types. Raises TypeError naming the parameter.
PackedArguments pack_arguments(const std::shared_ptr<Context>& context,
                               const KernelSignature& signature, std::span<PyObject* const> values);

/// The two steps of `pack_arguments`. The first raises TypeError for a wrong `count`.
PackedArguments blank_arguments(const KernelSignature& signature, std::size_t count);
void pack_argument(const std::shared_ptr<Context>& context, const KernelSignature& signature,
                   std::size_t position, const py::handle& value, PackedArguments& packed);

/// Whether an array of `given` suits a pointer parameter.
bool accepts_elements(const Parameter& parameter, DType given);

/// As in "brighten(): parameter 2 'amount' is int, but PROBLEM".
std::string argument_problem(const KernelSignature& signature, std::size_t position,
                             std::string_view problem);

/// As in "brighten(unsigned char* luma, int amount)".
std::string declaration_of(const KernelSignature& signature);

} // namespace kernhost::python
