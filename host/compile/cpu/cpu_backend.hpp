#pragma once

#include "compile/backend.hpp"

#include <memory>

namespace kernhost {

/// Compiles kernels for the cpu device with the machine's own C++ compiler.
std::unique_ptr<CompilerBackend> make_cpu_backend();

} // namespace kernhost
