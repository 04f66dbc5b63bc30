#pragma once

#include "bindings/module/script_objects.hpp"

namespace kernhost::python {

struct PackedArguments {
    std::vector<std::byte> bytes;
    std::vector<Operand> operands;
};

/// Converts Python values to the kernel's C types, in `packed`. Raises TypeError naming the
/// parameter. Unless a recording is being made, the operands last only as long as `values` do.
void pack_arguments(const std::shared_ptr<Context>& context, const KernelSignature& signature,
                    std::span<PyObject* const> values, PackedArguments& packed);

/// The two steps of `pack_arguments`, for operands that last. The first raises TypeError for a
/// wrong `count`.
void blank_arguments(const KernelSignature& signature, std::size_t count, PackedArguments& packed);
void pack_argument(const std::shared_ptr<Context>& context, const KernelSignature& signature,
                   std::size_t position, const py::handle& value, PackedArguments& packed);

/// Whether an array of `given` suits a pointer parameter.
bool accepts_elements(const Parameter& parameter, DType given);

/// Says what is wrong if a kernel, which gets only an address, would misread the view. Rows may
/// be any distance apart, since kernels take a pitch.
std::optional<std::string> layout_problem(const Parameter& parameter, const Array& view);

/// As in "brighten(): parameter 2 'amount' is int, but PROBLEM".
std::string argument_problem(const KernelSignature& signature, std::size_t position,
                             std::string_view problem);

/// As in "brighten(unsigned char* luma, int amount)".
std::string declaration_of(const KernelSignature& signature);

} // namespace kernhost::python
