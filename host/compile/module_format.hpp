#pragma once

#include "compile/includes.hpp"

#include <string_view>

namespace kernhost {

/// A module as bytes, with a format version and a checksum. The same on every machine.
std::string serialised(const CompiledModule& module);

/// Empty when the bytes are damaged, or of another version of the format.
std::optional<CompiledModule> deserialised_module(std::string_view bytes);

/// All but its `files`, on its way between two processes of one program.
std::string serialised(const ResolvedSource& source);
ResolvedSource deserialised_source(std::string_view bytes);

} // namespace kernhost
