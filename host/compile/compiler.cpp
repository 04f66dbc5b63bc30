#include "compile/compiler.hpp"

#include "compile/cpu/cpu_backend.hpp"
#include "compile/includes.hpp"
#include "compile/kernel_cache.hpp"
#include "compile/nvrtc/nvrtc_backend.hpp"
#include "compile/precompiled.hpp"
#include "compile/survey.hpp"
#include "core/app_layout.hpp"
#include "core/error.hpp"
#include "core/hang_detector.hpp"
#include "core/hash.hpp"
#include "core/own_runtime.hpp"
#include "device/debug_mode.hpp"

namespace kernhost {
namespace {

std::unique_ptr<CompilerBackend> backend_for(const DeviceInfo& target, LibrarySearch libraries,
                                             const fs::path& cache) {
    if (target.kind == DeviceKind::cpu) return make_cpu_backend();
    return make_nvrtc_backend(target, std::move(libraries), CarriedNvrtc::in(own_runtime(), cache));
}

} // namespace

struct Compiler::Parts {
    std::unique_ptr<CompilerBackend> backend;
    KernelCache cache;
    std::optional<PrecompiledKernels> precompiled;
};

Compiler::Compiler(const DeviceInfo& target, LibrarySearch libraries, const fs::path& cache)
    : Compiler(backend_for(target, std::move(libraries), cache), cache) {
    // The debug mode's modules for the cpu device are made differently.
    const bool needs_checks = target.kind == DeviceKind::cpu && debug_mode();
    if (const auto app = running_app(); app && !needs_checks) {
        parts_->precompiled.emplace(app->kernels(), target);
    }
}

Compiler::Compiler(std::unique_ptr<CompilerBackend> backend, const fs::path& cache)
    : parts_(std::make_shared<Parts>(std::move(backend),
                                     KernelCache(cache / "kernels", kernel_cache_limit()))) {}

CompiledModule Compiler::compile(const KernelSource& source,
                                 const IncludeReader& read_include) const {
    const auto survey = survey_folder();
    const auto resolved = resolve_includes(
        source, read_include, survey ? FileNames::without_folders : FileNames::as_given);
    const auto& precompiled = parts_->precompiled;
    auto module = precompiled ? precompiled->find(resolved.placeless_hash) : std::nullopt;
    try {
        if (!module) module = compile_resolved(resolved, source.use_cache);
    } catch (const CompileError&) {
        throw;
    } catch (const Error& error) {
        if (!precompiled) throw;
        throw Error("{}:{}: {}, so a compiler is needed.\n{}", resolved.origins.front().file,
                    resolved.origins.front().first_line, precompiled->why_missing(),
                    std::string_view(error.what()));
    }
    if (survey) note_source(*survey, resolved);
    module->log = attached_log(module->log, resolved.origins);
    return std::move(*module);
}

CompiledModule Compiler::compile_resolved(const ResolvedSource& source, bool use_cache) const {
    Hasher hasher;
    hasher.add(parts_->backend->identity()).add(source.hash);
    if (parts_->backend->embeds_positions()) {
        for (const auto& origin : source.origins) hasher.add(origin.line_directive());
    }
    const auto key = hasher.hex();
    if (auto cached = use_cache ? parts_->cache.find(key) : std::nullopt) return std::move(*cached);
    const HangDetector::Excuse compiling;
    auto module = parts_->backend->compile(source.unit);
    module.log = detached_log(module.log, source.origins);
    if (use_cache) parts_->cache.store(key, module);
    return module;
}

} // namespace kernhost
