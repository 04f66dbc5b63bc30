#include "compile/nvrtc/nvrtc_toolchains.hpp"

#include "compile/missing_compiler.hpp"
#include "compile/nvrtc/nvrtc_headers.hpp"
#include "core/app_layout.hpp"
#include "core/hash.hpp"
#include "core/log.hpp"
#include "device/jetson.hpp"

#include <algorithm>
#include <ranges>

namespace kernhost {
namespace {

/// Tells one build of a file from another without reading it.
std::string file_identity(const fs::path& path) {
    std::error_code missing;
    return formatted("{} {} {}", fs::canonical(path, missing).string(),
                     fs::file_size(path, missing),
                     fs::last_write_time(path, missing).time_since_epoch().count());
}

/// Empty when the carried NVRTC suits the device.
std::string why_unsuited(const NvrtcAbilities& carried, const DeviceInfo& device) {
    const auto& known = carried.architectures;
    if (std::ranges::none_of(known, [&](int each) { return each <= device.architecture; })) {
        return formatted("does not compile for a GPU as old as sm_{}", device.architecture);
    }
    const bool cubin = std::ranges::count(known, device.architecture) > 0;
    if (driver_loads(device.driver_version, carried.version, cubin)) return {};
    // These are the first drivers for CUDA 12.0 and 12.9.
    return formatted("needs NVIDIA's driver {} or later, and this driver is for CUDA {}; update "
                     "the driver",
                     cubin ? 525 : 575, cuda_version_text(device.driver_version));
}

bool asks_which_headers_exist(const TranslationUnit& unit) {
    const auto asks = [](const std::string& text) {
        return text.find("__has_include") != std::string::npos;
    };
    return asks(unit.text) || std::ranges::any_of(unit.headers | std::views::values, asks);
}

/// Packages such as torch ask for NVRTC by its soname, and get the first library loaded with that
/// name. So the one that pip installed with them is loaded before the carried one.
void load_namesake_from_pip(std::span<const fs::path> installed, int carried_version) {
    const auto ending = formatted("/nvidia/cuda_nvrtc/lib/libnvrtc.so.{}", carried_version / 1000);
    const auto namesake = std::ranges::find_if(
        installed, [&](const fs::path& file) { return file.native().ends_with(ending); });
    if (namesake == installed.end()) return;
    try {
        const SharedLibrary loaded(*namesake);
    } catch (const Error& error) {
        log::debug("{}", std::string_view(error.what()));
    }
}

void log_choice(const ChosenNvrtc& nvrtc) {
    log::debug("NVRTC {} at {} makes {} for sm_{}",
               cuda_version_text(nvrtc.library.abilities().version), nvrtc.library.path().string(),
               std::string_view(nvrtc.target.cubin ? "cubins" : "PTX"), nvrtc.target.architecture);
}

} // namespace

NvrtcToolchains::NvrtcToolchains(DeviceInfo device, LibrarySearch libraries,
                                 std::optional<CarriedNvrtc> carried)
    : device_(std::move(device)), libraries_(std::move(libraries)) {
    if (!carried && running_app() && !is_jetson(device_.architecture)) {
        carried_.failure = formatted("this app was bundled without NVRTC. Bundle it again with "
                                     "--arch sm_{} and these same files, or with --with-nvrtc",
                                     device_.architecture);
    }
    if (!carried || environment_variable("KERNHOST_NVRTC")) return;
    if (const auto why = why_unsuited(carried->abilities(), device_); !why.empty()) {
        carried_.failure = formatted("the NVRTC {} inside kernhost {}",
                                     cuda_version_text(carried->abilities().version), why);
    } else {
        packed_ = std::move(carried);
    }
}

std::string NvrtcToolchains::identity() {
    const std::scoped_lock lock(mutex_);
    if (!identity_.empty()) return identity_;
    if (!packed_ && installed_files().empty() && installed() == nullptr) throw_unsuited();
    Hasher files;
    if (packed_) files.add(packed_->checksum());
    for (const auto& library : installed_files()) {
        files.add(file_identity(library));
        for (const auto& folder : toolkit_folders_near(library)) {
            files.add(file_identity(folder / "cuda_runtime_api.h"));
        }
    }
    for (const auto& [name, text] : stand_in_headers(false)) files.add(name).add(text);
    identity_ =
        formatted("sm_{} driver {} {}", device_.architecture, device_.driver_version, files.hex());
    return identity_;
}

const NvrtcToolchain& NvrtcToolchains::first_for(const TranslationUnit& unit) {
    const std::scoped_lock lock(mutex_);
    const auto* toolchain = packed_ && !installed_is_better_for(unit) ? carried() : nullptr;
    if (toolchain == nullptr) toolchain = installed();
    if (toolchain == nullptr) throw_unsuited();
    return *toolchain;
}

const NvrtcToolchain* NvrtcToolchains::second_after(const NvrtcToolchain& first) {
    const std::scoped_lock lock(mutex_);
    return first.is_carried ? installed() : nullptr;
}

const std::vector<fs::path>& NvrtcToolchains::installed_files() {
    // With no compiler at all, the user may install one and then reload.
    if (!installed_files_ || (!packed_ && installed_files_->empty())) {
        installed_files_ = libraries_.find("libnvrtc", "KERNHOST_NVRTC");
    }
    return *installed_files_;
}

const NvrtcToolchain* NvrtcToolchains::installed() {
    if (installed_.toolchain) return &*installed_.toolchain;
    const auto& files = installed_files();
    try {
        if (files.empty()) throw_nvrtc_not_found(libraries_, device_);
        const auto nvrtc = choose_nvrtc(files, device_);
        log_choice(nvrtc);
        return &installed_.toolchain.emplace(
            nvrtc, toolkit_include_path(nvrtc.library.path(), nvrtc.library.abilities().version));
    } catch (const Error& error) {
        installed_.failure = error.what();
        return nullptr;
    }
}

const NvrtcToolchain* NvrtcToolchains::carried() {
    if (carried_.toolchain) return &*carried_.toolchain;
    if (!packed_ || !carried_.failure.empty()) return nullptr;
    load_namesake_from_pip(installed_files(), packed_->abilities().version);
    try {
        const ChosenNvrtc nvrtc{packed_->load(), code_target(packed_->abilities(), device_)};
        log_choice(nvrtc);
        return &carried_.toolchain.emplace(NvrtcToolchain{.nvrtc = nvrtc, .is_carried = true});
    } catch (const Error& error) {
        carried_.failure = formatted("the NVRTC inside kernhost cannot be used: {}",
                                     std::string_view(error.what()));
        if (installed() != nullptr) log::warning("{}. An installed one is used", carried_.failure);
        return nullptr;
    }
}

bool NvrtcToolchains::installed_is_better_for(const TranslationUnit& unit) {
    if (!packed_) return true;
    const auto& own = packed_->abilities();
    const bool only_ptx = !code_target(own, device_).cubin;
    // A driver compiles no PTX that is newer than itself, and links no such code.
    const bool too_new =
        unit.form != CodeForm::native && !driver_loads(device_.driver_version, own.version, false);
    const bool seeks_headers = asks_which_headers_exist(unit);
    const auto* other = only_ptx || too_new || seeks_headers ? installed() : nullptr;
    if (other == nullptr) return false;
    return too_new || (only_ptx && other->nvrtc.target.cubin) ||
           (seeks_headers && !other->include_path.empty());
}

void NvrtcToolchains::throw_unsuited() const {
    if (carried_.failure.empty()) throw MissingCompiler("{}", installed_.failure);
    throw MissingCompiler("{}.\nAn installed NVRTC would do too, but {}", carried_.failure,
                          installed_.failure);
}

} // namespace kernhost
