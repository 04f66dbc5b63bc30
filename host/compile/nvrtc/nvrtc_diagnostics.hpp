#pragma once

#include "compile/backend.hpp"

#include <string_view>

namespace kernhost {

/// NVRTC's log for `unit` in the form `file:line: error: ...` with the source line, and with a
/// remedy for the errors that code written for nvcc meets.
std::string readable_diagnostics(std::string_view log, const TranslationUnit& unit);

} // namespace kernhost
