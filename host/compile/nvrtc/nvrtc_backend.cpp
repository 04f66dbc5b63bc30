#include "compile/nvrtc/nvrtc_backend.hpp"

#include "compile/nvrtc/nvrtc_choice.hpp"
#include "compile/nvrtc/nvrtc_diagnostics.hpp"
#include "compile/nvrtc/nvrtc_headers.hpp"
#include "compile/nvrtc/nvrtc_options.hpp"
#include "compile/nvrtc/nvrtc_signatures.hpp"
#include "core/error.hpp"
#include "core/hash.hpp"
#include "core/log.hpp"

#include <mutex>

namespace kernhost {
namespace {

/// Raise it when a change here gives another module for the same source, NVRTC and headers.
constexpr int revision = 2;

/// Tells one build of a file from another without reading it.
std::string file_identity(const fs::path& path) {
    std::error_code missing;
    return formatted("{} {} {}", fs::canonical(path, missing).string(),
                     fs::file_size(path, missing),
                     fs::last_write_time(path, missing).time_since_epoch().count());
}

struct Toolchain {
    ChosenNvrtc nvrtc;
    std::vector<fs::path> include_path;

    [[nodiscard]] NvrtcInput input_for(const TranslationUnit& unit, CodeTarget target) const {
        NvrtcInput input{.text = std::string(prelude_directive) + unit.text,
                         .headers = unit.headers,
                         .options =
                             nvrtc_options(unit.options, nvrtc.library.abilities().version, target),
                         .names = unit.instances};
        input.headers.merge(stand_in_headers(!include_path.empty()));
        for (const auto& folder : include_path) input.options.push_back("-I" + folder.string());
        if (unit.form == CodeForm::relocatable) input.options.emplace_back("-rdc=true");
        return input;
    }
};

class NvrtcBackend final : public CompilerBackend {
public:
    NvrtcBackend(DeviceInfo device, LibrarySearch libraries)
        : device_(std::move(device)), libraries_(std::move(libraries)) {}

    /// Made of all that decides the choice of NVRTC, so that a cache hit need not load one.
    std::string identity() override {
        const std::scoped_lock lock(mutex_);
        if (!identity_.empty()) return identity_;
        Hasher files;
        for (const auto& library : installed()) {
            files.add(file_identity(library));
            for (const auto& folder : toolkit_folders_near(library)) {
                files.add(file_identity(folder / "cuda_runtime_api.h"));
            }
        }
        for (const auto& [name, text] : stand_in_headers(false)) files.add(name).add(text);
        identity_ = formatted("nvrtc {} sm_{} driver {} {}", revision, device_.architecture,
                              device_.driver_version, files.hex());
        return identity_;
    }

    CompiledModule compile(const TranslationUnit& unit) override {
        const auto& tools = toolchain();
        const auto& library = tools.nvrtc.library;
        auto target = tools.nvrtc.target;
        if (unit.form == CodeForm::ptx) target.cubin = false;
        auto built = library.compile(tools.input_for(unit, target));
        auto diagnostics = readable_diagnostics(built.log, unit);
        if (!built.succeeded) throw CompileError("{}", diagnostics);

        const auto probe = [&](std::string_view appended, std::vector<std::string> names) {
            auto input =
                tools.input_for(unit, {.architecture = target.architecture, .cubin = false});
            input.text += appended;
            input.names = std::move(names);
            return library.compile(input);
        };
        auto kernels = nvrtc_signatures(unit, built, probe);
        return {.image = std::move(target.cubin ? built.cubin : built.ptx),
                .kernels = std::move(kernels),
                .log = std::move(diagnostics)};
    }

private:
    const std::vector<fs::path>& installed() {
        if (installed_.empty()) installed_ = installed_nvrtcs(libraries_, device_);
        return installed_;
    }

    const Toolchain& toolchain() {
        const std::scoped_lock lock(mutex_);
        if (toolchain_) return *toolchain_;
        const auto nvrtc = choose_nvrtc(installed(), device_);
        const int version = nvrtc.library.abilities().version;
        log::debug("NVRTC {} at {} makes {} for sm_{}", cuda_version_text(version),
                   nvrtc.library.path().string(),
                   std::string_view(nvrtc.target.cubin ? "cubins" : "PTX"),
                   nvrtc.target.architecture);
        return toolchain_.emplace(nvrtc, toolkit_include_path(nvrtc.library.path(), version));
    }

    DeviceInfo device_;
    LibrarySearch libraries_;
    std::mutex mutex_;
    std::vector<fs::path> installed_;
    std::string identity_;
    std::optional<Toolchain> toolchain_;
};

} // namespace

std::unique_ptr<CompilerBackend> make_nvrtc_backend(const DeviceInfo& device,
                                                    LibrarySearch libraries) {
    return std::make_unique<NvrtcBackend>(device, std::move(libraries));
}

} // namespace kernhost
