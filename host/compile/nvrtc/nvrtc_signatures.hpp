#pragma once

#include "compile/backend.hpp"
#include "compile/nvrtc/nvrtc_library.hpp"

#include <functional>

namespace kernhost {

/// Compiles the unit again with `appended` after its text, for the symbols of `names`.
using ProbeCompiler =
    std::function<NvrtcOutput(std::string_view appended, std::vector<std::string> names)>;

/// The kernels in `built`, whose names were `unit.instances`. The layout comes from the PTX and the
/// types from the symbols; `probe` is called only for kernels whose symbols do not hold them.
std::vector<KernelSignature> nvrtc_signatures(const TranslationUnit& unit, const NvrtcOutput& built,
                                              const ProbeCompiler& probe);

} // namespace kernhost
