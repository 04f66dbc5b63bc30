#pragma once

#include "compile/compiler.hpp"
#include "compile/source_origin.hpp"

namespace kernhost {

struct ResolvedSource {
    TranslationUnit unit;
    /// The main text's origin, then each included file's.
    std::vector<SourceOrigin> origins;
    /// Names all of `unit` but its origins. They count only when the compiled code holds them,
    /// through assert, __FILE__, __LINE__ or line tables.
    std::string hash;
    /// The same, but origins never count. It is the source's key in a bundle.
    std::string placeless_hash;
    /// The user's files that it includes.
    std::vector<fs::path> files;
};

/// What origins call their files. Code for a bundle may hold no path of the machine that made it.
enum class FileNames : std::uint8_t { as_given, without_folders };

/// Gathers all that `source` includes. The user's files get flat, unique names, and the directives
/// are rewritten to match, so a back end never searches for them. Conditions are not evaluated: a
/// file that is not found is left for the compiler to miss, or not. Throws CompileError.
ResolvedSource resolve_includes(const KernelSource& source, const IncludeReader& read_include,
                                FileNames names = FileNames::as_given);

} // namespace kernhost
