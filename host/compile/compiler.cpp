#include "compile/compiler.hpp"

#include "compile/cpu/cpu_backend.hpp"
#include "compile/includes.hpp"
#include "compile/kernel_cache.hpp"
#include "compile/nvrtc/nvrtc_backend.hpp"
#include "core/hang_detector.hpp"
#include "core/hash.hpp"

namespace kernhost {
namespace {

std::unique_ptr<CompilerBackend> backend_for(const DeviceInfo& target, LibrarySearch libraries) {
    if (target.kind == DeviceKind::cpu) return make_cpu_backend();
    return make_nvrtc_backend(target, std::move(libraries));
}

} // namespace

struct Compiler::Parts {
    std::unique_ptr<CompilerBackend> backend;
    KernelCache cache;
};

Compiler::Compiler(const DeviceInfo& target, LibrarySearch libraries, const fs::path& cache)
    : Compiler(backend_for(target, std::move(libraries)), cache) {}

Compiler::Compiler(std::unique_ptr<CompilerBackend> backend, const fs::path& cache)
    : parts_(std::make_shared<Parts>(std::move(backend),
                                     KernelCache(cache / "kernels", kernel_cache_limit()))) {}

CompiledModule Compiler::compile(const KernelSource& source,
                                 const IncludeReader& read_include) const {
    const auto resolved = resolve_includes(source, read_include);
    Hasher hasher;
    hasher.add(parts_->backend->identity()).add(resolved.hash);
    if (parts_->backend->embeds_positions()) {
        for (const auto& origin : resolved.origins) hasher.add(origin.line_directive());
    }
    const auto key = hasher.hex();
    auto module = source.use_cache ? parts_->cache.find(key) : std::nullopt;
    if (!module) {
        const HangDetector::Excuse compiling;
        module = parts_->backend->compile(resolved.unit);
        module->log = detached_log(module->log, resolved.origins);
        if (source.use_cache) parts_->cache.store(key, *module);
    }
    module->log = attached_log(module->log, resolved.origins);
    return std::move(*module);
}

} // namespace kernhost
