#pragma once

#include "compile/signature.hpp"

#include <string_view>

namespace kernhost {

/// The kernels of a PTX text, each with its symbol and its parameters' sizes and offsets only.
std::vector<KernelSignature> ptx_entries(std::string_view ptx);

} // namespace kernhost
