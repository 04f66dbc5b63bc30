#include "compile/precompiled.hpp"

#include "compile/module_format.hpp"
#include "compile/nvrtc/nvrtc_choice.hpp"
#include "core/elf_file.hpp"
#include "core/file_stamp.hpp"
#include "core/text.hpp"
#include "device/jetson.hpp"

#include <algorithm>
#include <charconv>

namespace kernhost {
namespace {

constexpr std::string_view cpu_kind = "cpu";

fs::path module_file(const fs::path& folder, const std::string& key) {
    return folder / (key + ".module");
}

struct GpuKind {
    /// In order of what makes one better than another.
    bool cubin = false;
    int architecture = 0;
    int nvrtc_version = 0;
    std::string name;

    auto operator<=>(const GpuKind&) const = default;
};

std::optional<GpuKind> gpu_kind(const std::string& name) {
    const auto underscore = name.find('_');
    const auto dash = name.find('-', underscore);
    if (dash == std::string::npos) return std::nullopt;
    GpuKind kind{.cubin = name.starts_with("sm_"), .name = name};
    std::from_chars(name.data() + underscore + 1, name.data() + dash, kind.architecture);
    std::from_chars(name.data() + dash + 1, name.data() + name.size(), kind.nvrtc_version);
    return kind;
}

/// A cubin serves the later GPUs of its major version, and the earlier drivers of its CUDA's.
/// Neither is relied on where a Jetson is concerned.
bool loads(const GpuKind& kind, const DeviceInfo& device) {
    const bool travels =
        kind.cubin && !is_jetson(kind.architecture) && !is_jetson(device.architecture);
    if (!driver_loads(device.driver_version, kind.nvrtc_version, travels)) return false;
    if (kind.architecture > device.architecture) return false;
    return !kind.cubin || kind.architecture == device.architecture ||
           (travels && kind.architecture / 10 == device.architecture / 10);
}

std::string kind_text(const std::string& name) {
    const auto kind = gpu_kind(name);
    if (!kind) return "the cpu device";
    return formatted("{} from CUDA {}", name.substr(0, name.find('-')),
                     cuda_version_text(kind->nvrtc_version));
}

} // namespace

std::vector<std::string> loadable_kinds(std::span<const std::string> kinds,
                                        const DeviceInfo& device) {
    std::vector<std::string> names;
    std::vector<GpuKind> fitting;
    for (const auto& name : kinds) {
        if (device.kind == DeviceKind::cpu) {
            if (name == cpu_kind) names.push_back(name);
        } else if (const auto kind = gpu_kind(name); kind && loads(*kind, device)) {
            fitting.push_back(*kind);
        }
    }
    std::ranges::sort(fitting, std::greater{});
    for (const auto& kind : fitting) names.push_back(kind.name);
    return names;
}

PrecompiledKernels::PrecompiledKernels(fs::path folder, const DeviceInfo& device)
    : folder_(std::move(folder)), device_(device) {
    std::error_code absent;
    for (const auto& entry : fs::directory_iterator(folder_, absent)) {
        kinds_.push_back(entry.path().filename());
    }
    std::ranges::sort(kinds_, natural_less);
    loadable_ = loadable_kinds(kinds_, device);
}

std::optional<CompiledModule> PrecompiledKernels::find(const std::string& key) const {
    for (const auto& kind : loadable_) {
        const auto file = module_file(folder_ / kind, key);
        if (!stamp_of(file).exists()) continue;
        if (auto module = deserialised_module(read_file(file))) return module;
    }
    return std::nullopt;
}

std::string PrecompiledKernels::why_missing() const {
    if (kinds_.empty()) return "the app has no precompiled kernels";
    if (!loadable_.empty()) {
        return "these kernels are not among the app's precompiled ones (they were edited, or "
               "depend on a param or a frame; bundling again can add them)";
    }
    std::vector<std::string> texts(kinds_.size());
    std::ranges::transform(kinds_, texts.begin(), kind_text);
    const auto device = device_.kind == DeviceKind::cpu
                            ? "the cpu device"
                            : formatted("sm_{} with a driver for CUDA {}", device_.architecture,
                                        cuda_version_text(device_.driver_version));
    return formatted("the app's kernels are precompiled for {}, not for {}", joined(texts), device);
}

void precompile(const Compiler& compiler, ResolvedSource source, const DeviceInfo& target,
                bool as_ptx, const fs::path& folder) {
    if (as_ptx && source.unit.form == CodeForm::native) {
        source.unit.form = CodeForm::ptx;
        source.hash += " as PTX";
    }
    auto module = compiler.compile_resolved(source, true);
    if (target.kind == DeviceKind::cpu) forget_symbol_versions(module.image);
    write_file_atomically(module_file(folder, source.placeless_hash), serialised(module));
}

} // namespace kernhost
