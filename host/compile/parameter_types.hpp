#pragma once

#include "compile/signature.hpp"

#include <string_view>

namespace kernhost {

/// Fills in `type`, `kind`, `dtype` and `points_to_const` for each parameter of a demangled
/// function or function type, such as "void (float const*, int)".
std::vector<Parameter> parameters_of(std::string_view demangled_function);

/// The name of a demangled function, with its namespaces and template arguments, as in
/// "ns::fill<float>". Unnamed namespaces are left out.
std::string function_name_of(std::string_view demangled_function);

/// Undoes Itanium name mangling; other text comes back unchanged.
std::string demangled(const std::string& symbol);

} // namespace kernhost
