#pragma once

#include "compile/backend.hpp"
#include "core/files.hpp"

namespace kernhost {

/// Compiled modules on disk, one file each. Threads and processes may share a folder. Trouble with
/// the folder or an entry only costs a compilation, so nothing here throws for it.
class KernelCache {
public:
    KernelCache(fs::path folder, std::uintmax_t limit_bytes);

    /// Marks the entry as recently used.
    [[nodiscard]] std::optional<CompiledModule> find(const std::string& key) const;
    /// Then removes the least recently used entries, if the folder is over its limit.
    void store(const std::string& key, const CompiledModule& module) const;

private:
    [[nodiscard]] fs::path path_of(const std::string& key) const;
    void sweep() const;

    fs::path folder_;
    std::uintmax_t limit_bytes_;
};

/// KERNHOST_CACHE_MB in bytes, or the default. Throws InputError when it is not a whole number.
std::uintmax_t kernel_cache_limit();

} // namespace kernhost
