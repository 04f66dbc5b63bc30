#pragma once

#include <string>
#include <string_view>

namespace kernhost::cpu {

/// Turns preprocessed CUDA into C++ where a macro cannot: kernels, shared memory and pragmas. Every
/// line stays where it was. Throws CompileError for what the cpu device cannot run.
std::string rewritten_for_cpu(std::string_view preprocessed);

} // namespace kernhost::cpu
