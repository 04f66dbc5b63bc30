#include "compile/nvrtc/nvrtc_backend.hpp"

#include "compile/nvrtc/nvrtc_diagnostics.hpp"
#include "compile/nvrtc/nvrtc_headers.hpp"
#include "compile/nvrtc/nvrtc_options.hpp"
#include "compile/nvrtc/nvrtc_signatures.hpp"
#include "compile/nvrtc/nvrtc_toolchains.hpp"
#include "core/error.hpp"

namespace kernhost {
namespace {

/// Raise it when a change here gives another module for the same source, NVRTC and headers.
constexpr int revision = 4;

NvrtcInput input_for(const NvrtcToolchain& tools, const TranslationUnit& unit, CodeTarget target) {
    const int version = tools.nvrtc.library.abilities().version;
    NvrtcInput input{.text = std::string(prelude_directive) + unit.text,
                     .headers = unit.headers,
                     .options = nvrtc_options(unit.options, version, target),
                     .names = unit.instances};
    input.headers.merge(stand_in_headers(!tools.include_path.empty()));
    for (const auto& folder : tools.include_path) input.options.push_back("-I" + folder.string());
    if (unit.form == CodeForm::relocatable) input.options.emplace_back("-rdc=true");
    return input;
}

CompiledModule compile_with(const NvrtcToolchain& tools, const TranslationUnit& unit) {
    const auto& library = tools.nvrtc.library;
    auto target = tools.nvrtc.target;
    if (unit.form == CodeForm::ptx) target.cubin = false;
    auto built = library.compile(input_for(tools, unit, target));
    auto diagnostics = readable_diagnostics(built.log, unit);
    if (!built.succeeded) throw CompileError("{}", diagnostics);

    const auto probe = [&](std::string_view appended, std::vector<std::string> names) {
        auto input = input_for(tools, unit, {.architecture = target.architecture, .cubin = false});
        input.text += appended;
        input.names = std::move(names);
        return library.compile(input);
    };
    auto kernels = nvrtc_signatures(unit, built, probe);
    return {.image = std::move(target.cubin ? built.cubin : built.ptx),
            .kernels = std::move(kernels),
            .log = std::move(diagnostics)};
}

class NvrtcBackend final : public CompilerBackend {
public:
    NvrtcBackend(DeviceInfo device, LibrarySearch libraries, std::optional<CarriedNvrtc> carried)
        : toolchains_(std::move(device), std::move(libraries), std::move(carried)) {}

    std::string identity() override {
        return formatted("nvrtc {} {}", revision, toolchains_.identity());
    }

    CompiledModule compile(const TranslationUnit& unit) override {
        const auto& first = toolchains_.first_for(unit);
        try {
            return compile_with(first, unit);
        } catch (const CompileError&) {
            const auto* second = toolchains_.second_after(first);
            if (second == nullptr) throw;
            try {
                return compile_with(*second, unit);
            } catch (const CompileError&) {
                // Given the toolkit's headers, it has seen more of the source than the first did.
                if (!second->include_path.empty()) throw;
            }
            throw;
        }
    }

private:
    NvrtcToolchains toolchains_;
};

} // namespace

std::unique_ptr<CompilerBackend> make_nvrtc_backend(const DeviceInfo& device,
                                                    LibrarySearch libraries,
                                                    std::optional<CarriedNvrtc> carried) {
    return std::make_unique<NvrtcBackend>(device, std::move(libraries), std::move(carried));
}

} // namespace kernhost
