#include "inference/onnxruntime/runtime.hpp"

#include "core/app_layout.hpp"
#include "core/elf_file.hpp"
#include "core/error.hpp"
#include "core/log.hpp"
#include "core/shared_library.hpp"
#include "inference/preload.hpp"

#include <algorithm>

namespace kernhost::onnx {
namespace {

/// Release 1.18 has all that is used here, so any later one will do.
constexpr std::uint32_t api_version = 18;
constexpr std::string_view cuda_provider = "libonnxruntime_providers_cuda.so";
constexpr std::string_view remedy =
    "Install it with\n"
    "    kernhost python -m pip install --target gpu-site \"onnxruntime-gpu[cuda,cudnn]\"\n"
    "and add --site gpu-site, or use --device cpu";

void preload_cuda_libraries(const fs::path& provider, const LibrarySearch& libraries) {
    Preloader preloader(libraries.folders());
    auto needed = needed_libraries(provider);
    // Newer providers open cuDNN by name on first use, so it is not among those listed.
    if (std::ranges::none_of(needed, [](auto& name) { return name.starts_with("libcudnn"); })) {
        needed.emplace_back("libcudnn.so.9");
    }
    for (const auto& soname : needed) {
        if (!is_nvidia_library(soname)) continue;
        if (!preloader.load(soname)) {
            throw InputError("{} needs {}, which was not found. {}", provider.string(), soname,
                             remedy);
        }
        if (constexpr std::string_view stem = "libcudart.so."; soname.starts_with(stem)) {
            // cuDNN compiles some convolutions with the NVRTC of the same release, if it has one.
            preloader.load("libnvrtc.so." + soname.substr(stem.size()));
        }
    }
}

void forward_log(void* /*state*/, OrtLoggingLevel /*level*/, const char* /*category*/,
                 const char* /*id*/, const char* /*location*/, const char* message) {
    log::debug("ONNX Runtime: {}", std::string_view(message));
}

/// Its failed assertions start "/path/file.cc:12 signature(...) [const] ".
std::string_view without_location(std::string_view message) {
    const auto location = std::min(message.find(".cc:"), message.find(".h:"));
    const auto end = message.find(") ", location);
    if (location == std::string_view::npos || end == std::string_view::npos) return message;
    message.remove_prefix(end + 2);
    if (message.starts_with("const ")) message.remove_prefix(6);
    return message;
}

} // namespace

std::optional<fs::path> find_gpu_build(const LibrarySearch& libraries) {
    for (const auto& library : libraries.find("libonnxruntime", "KERNHOST_ONNXRUNTIME")) {
        if (fs::exists(library.parent_path() / cuda_provider)) return library;
    }
    return std::nullopt;
}

fs::path prepare_gpu_build(const LibrarySearch& libraries) {
    const auto library = find_gpu_build(libraries);
    if (!library) {
        throw InputError("running a model on the GPU needs ONNX Runtime's GPU build, which was not "
                         "found. {}",
                         remedy);
    }
    preload_cuda_libraries(library->parent_path() / cuda_provider, libraries);
    return *library;
}

Runtime::Runtime(const fs::path& file) {
    if (running_app() && !fs::exists(file)) {
        throw InputError(
            "this app was bundled without ONNX Runtime's CPU build. Bundle it again: "
            "for the cpu device with --with-cpu-runtime, and for a GPU with its --arch "
            "and these same files, or with --with-nvrtc");
    }
    // Every build has the same soname. They stay apart because each is opened by its path, and
    // with its symbols kept local, and because no provider asks for that soname.
    const SharedLibrary library(file);
    const auto* base = library.required<const OrtApiBase*()>("OrtGetApiBase")();
    version_ = base->GetVersionString();
    log::debug("ONNX Runtime {} from {}", version_, library.path().string());
    api_ = base->GetApi(api_version);
    if (api_ == nullptr) {
        throw InputError("{} is ONNX Runtime {}; 1.{} or later is needed. {}",
                         library.path().string(), version_, api_version, remedy);
    }
    check(api_->CreateEnvWithCustomLogger(forward_log, nullptr, ORT_LOGGING_LEVEL_WARNING,
                                          "kernhost", &environment_));
    check(api_->DisableTelemetryEvents(environment_));
}

void Runtime::check(OrtStatus* status) const {
    if (status == nullptr) return;
    const Owned<OrtStatus> owned(status, api_->ReleaseStatus);
    throw Error("{}", trimmed(without_location(api_->GetErrorMessage(status))));
}

} // namespace kernhost::onnx
