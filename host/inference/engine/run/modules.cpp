#include "inference/engine/run/modules.hpp"

#include "compile/includes.hpp"
#include "core/hash.hpp"
#include "core/progress_bar.hpp"
#include "device/cpu/cpu_properties.hpp"

#include <algorithm>
#include <future>
#include <unistd.h>

namespace kernhost {

std::map<std::string, std::string_view> engine_kernels(); // Made by embed_folder.

namespace engine {
namespace {

/// A compiler takes a few hundred megabytes on each thread.
constexpr std::size_t most_threads = 32;

std::string name_of(const KernelCode& code) { return formatted("k{}::run", key_of(code)); }

std::optional<std::string> read_header(const fs::path& path) {
    const auto headers = engine_kernels();
    const auto found = headers.find(path.filename());
    return found != headers.end() ? std::optional<std::string>(found->second) : std::nullopt;
}

KernelSource source_of(std::span<const KernelCode* const> kernels, CodeForm form) {
    KernelSource source{.file = "engine.cu", .options = {"-std=c++14", "-w"}, .form = form};
    for (const auto* code : kernels) {
        source.text += formatted("#include \"{}\"\nnamespace k{} {{\n{}}}\n", code->header,
                                 key_of(*code), code->text);
    }
    return source;
}

} // namespace

std::string key_of(const KernelCode& code) {
    static const auto headers = [] {
        Hasher hasher;
        for (const auto& [name, text] : engine_kernels()) hasher.add(text);
        return hasher.hex();
    }();
    return Hasher().add(headers).add(code.text).hex();
}

std::optional<Modules::Place> Modules::find(const KernelCode& code) const {
    const auto name = name_of(code);
    for (const auto& module : modules_) {
        const auto found = std::ranges::find(module.kernels, name, &KernelSignature::name);
        if (found != module.kernels.end()) return Place{&module, &*found};
    }
    return std::nullopt;
}

void Modules::add(CompiledModule module) { modules_.push_back(std::move(module)); }

Modules Modules::only_for(std::span<const KernelCode* const> kernels) const {
    Modules kept;
    for (const auto* code : kernels) {
        if (!kept.find(*code)) kept.add(*find(*code).value().module);
    }
    return kept;
}

void KernelCompiler::compile(std::span<const KernelCode* const> kernels, Modules& modules,
                             const std::string& title) const {
    std::vector<const KernelCode*> missing;
    std::set<std::string_view> seen;
    for (const auto* code : kernels) {
        if (seen.insert(code->text).second && !modules.find(*code)) missing.push_back(code);
    }
    if (missing.empty()) return;

    std::vector<CompiledModule> made((missing.size() - 1) / kernels_in_a_module + 1);
    ProgressBar progress(title, made.size());
    std::atomic<std::size_t> taken = 0;
    const auto work = [&] {
        std::ignore = nice(10); // Only this thread. During a reload, the frames come first.
        for (auto next = taken++; next < made.size(); next = taken++) {
            const auto rest = std::span(missing).subspan(next * kernels_in_a_module);
            const auto source =
                source_of(rest.first(std::min(rest.size(), kernels_in_a_module)), form);
            made[next] = compiler.compile_resolved(resolve_includes(source, read_header), true);
            progress.advance();
        }
    };
    const std::size_t cores = cpu::usable_cores();
    std::vector<std::future<void>> threads(
        std::min<std::size_t>({cores, made.size(), most_threads}));
    for (auto& thread : threads) thread = std::async(std::launch::async, work);
    for (auto& thread : threads) thread.get();
    for (auto& module : made) modules.add(std::move(module));
}

Target KernelCompiler::within_reach(Target target) const {
    // The size of its parameter says what it was compiled for.
    const KernelSource probe{.text = "template <int N> struct Bytes { char bytes[N]; };\n"
                                     "__global__ void probe(Bytes<__CUDA_ARCH__ / 10>) {}\n",
                             .file = "engine.cu",
                             .form = form};
    const auto sizes =
        compiler.compile_resolved(resolve_includes(probe, {}), true).kernels.at(0).parameters;
    const auto architecture = static_cast<int>(sizes.at(0).size);
    if (architecture < target.architecture) {
        target.architecture = architecture;
        target.shared_bytes =
            std::min(target.shared_bytes, usual_target(architecture).shared_bytes);
    }
    return target;
}

} // namespace engine
} // namespace kernhost
