#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace kernhost {

struct KernelDefinition {
    /// With its namespaces, as in "ns::fill".
    std::string name;
    bool is_template = false;
    /// An entry is empty for an unnamed parameter.
    std::vector<std::string> parameter_names;
};

/// A light scan of C++ text for the definitions of __global__ functions. It skips comments,
/// literals and preprocessor lines, and expands no macros.
std::vector<KernelDefinition> scan_kernels(std::string_view text);

} // namespace kernhost
