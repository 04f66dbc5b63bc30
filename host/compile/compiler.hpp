#pragma once

#include "compile/backend.hpp"
#include "core/library_search.hpp"
#include "device/device.hpp"

#include <functional>

namespace kernhost {

struct KernelSource {
    std::string text;
    /// Where the text stands in the user's file, for diagnostics. Quoted includes start there.
    fs::path file;
    int first_line = 1;
    std::vector<std::string> options;
    std::vector<fs::path> include_folders;
    std::vector<std::string> instances;
    CodeForm form = CodeForm::native;
    bool use_cache = true;
};

/// Gives an included file's text, or nothing if it does not exist. A pipeline reads through its
/// snapshot, which is how it learns what it depends on.
using IncludeReader = std::function<std::optional<std::string>(const fs::path&)>;

struct ResolvedSource;

/// Source to module: from the running app's precompiled ones, or else through the disk cache.
/// Safe to call from several threads; needs no GPU.
class Compiler {
public:
    /// Compiles for `target`, which need not be present. A `driver_version` of 0 means unknown.
    /// The compiler itself is looked for on first use.
    Compiler(const DeviceInfo& target, LibrarySearch libraries, const fs::path& cache);
    Compiler(std::unique_ptr<CompilerBackend> backend, const fs::path& cache);

    /// Throws CompileError. With no `read_include`, included files are read from disk.
    [[nodiscard]] CompiledModule compile(const KernelSource& source,
                                         const IncludeReader& read_include = {}) const;
    /// Only the cache and the compiler are asked. The log is detached from the source's origins.
    [[nodiscard]] CompiledModule compile_resolved(const ResolvedSource& source,
                                                  bool use_cache) const;

private:
    struct Parts;
    std::shared_ptr<Parts> parts_;
};

} // namespace kernhost
