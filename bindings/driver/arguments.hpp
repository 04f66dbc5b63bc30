#pragma once

#include "bindings/driver/session.hpp"
#include "bindings/module/kernel_arguments.hpp"

namespace kernhost::python::driver {

/// A direct call's NumPy scalars state their C types. A prepared call's are only values.
enum class Scalars : std::uint8_t { typed, by_value };

struct CallArguments {
    PackedArguments packed;
    /// The `In`, `Out` and `InOut` among them.
    std::vector<py::handle> handlers;
};

/// Packs as the host does, but takes whatever PyCUDA would, and warns where that looks wrong.
CallArguments pack_call(Session& session, const KernelSignature& signature,
                        std::span<PyObject* const> values, Scalars scalars);

/// The parameters that these values stand for, when the kernel's own types are not known.
std::vector<Parameter> guess_parameters(Session& session, const std::string& kernel,
                                        std::span<PyObject* const> values);

/// `kind` is NumPy's, or 'P' for a pointer. The parameter has no offset yet.
Parameter parameter_for(char kind, std::size_t size);

/// Gives the parameters the places that the device reports, else those that C would.
void lay_out(KernelSignature& signature, const std::optional<std::vector<ParameterPlace>>& places);

} // namespace kernhost::python::driver
