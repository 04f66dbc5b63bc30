#pragma once

#include "compile/backend.hpp"
#include "device/cpu/abi/module_abi.hpp"

#include <string_view>

namespace kernhost::cpu {

constexpr std::string_view generated_file_prefix = kernhost_abi::generated_file_prefix;

/// The user's file that the unit's text stands in.
std::string main_file_of(const TranslationUnit& unit);

/// GCC's, Clang's or the linker's output as "file:line: severity: message" with the source line.
/// Whatever is about `scratch_folder` or generated code is reworded or left out.
std::string readable_diagnostics(std::string_view output, const TranslationUnit& unit,
                                 std::string_view scratch_folder);

} // namespace kernhost::cpu
