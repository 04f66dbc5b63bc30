#include "device/cuda/driver.hpp"

#include "device/device_error.hpp"

#include <limits>

namespace kernhost::cuda {
namespace {

constexpr const char* override_variable = "KERNHOST_CUDA_DRIVER";

SharedLibrary open_driver(const LibrarySearch& libraries) {
    // By name first: only the loader knows which copy belongs to the running kernel module.
    if (!environment_variable(override_variable)) {
        try {
            return SharedLibrary("libcuda.so.1");
        } catch (const Error&) { // NOLINT(bugprone-empty-catch): the search below reports it.
        }
    }
    const auto found = libraries.find("libcuda", override_variable);
    if (found.empty()) {
        throw InputError("the NVIDIA driver (libcuda.so.1) was not found; install it, or name it "
                         "in {}",
                         std::string_view(override_variable));
    }
    try {
        return SharedLibrary(found.front());
    } catch (const Error& error) {
        throw InputError("the NVIDIA driver does not load: {}", std::string_view(error.what()));
    }
}

/// The last release whose calls may be used, as in 10020.
int newest_release_allowed() {
    const auto release = environment_variable("KERNHOST_CUDA_API");
    if (!release) return std::numeric_limits<int>::max();
    if (release == "10.2") return 10020;
    if (release == "11.4") return 11040;
    throw InputError("KERNHOST_CUDA_API must be '10.2' or '11.4', not '{}'", *release);
}

} // namespace

Driver::Driver(const LibrarySearch& libraries) : library(open_driver(libraries)) {
#define KH_RESOLVE(name, ...) name = library.required<Result(__VA_ARGS__)>(#name);
    KH_DRIVER_FUNCTIONS(KH_RESOLVE)
#undef KH_RESOLVE
    const int allowed = newest_release_allowed();
#define KH_RESOLVE(since, name, ...)                                                               \
    name = (since) <= allowed ? library.optional<Result(__VA_ARGS__)>(#name) : nullptr;
    KH_OPTIONAL_DRIVER_FUNCTIONS(KH_RESOLVE)
#undef KH_RESOLVE
    if (const auto result = cuInit(0); result != success) {
        throw InputError("the NVIDIA driver {} did not start: {}", library.path().string(),
                         describe(result));
    }
}

std::string Driver::describe(Result result) const {
    const char* name = nullptr;
    const char* text = nullptr;
    cuGetErrorName(result, &name);
    cuGetErrorString(result, &text);
    if (name == nullptr || text == nullptr) return formatted("CUDA error {}", result);
    return formatted("{} ({})", std::string_view(text), std::string_view(name));
}

void Driver::fail(Result result, std::string_view action) const {
    const auto cause = describe(result);
    throw DeviceError(result, formatted("the GPU failed while {}: {}", action, cause), cause);
}

} // namespace kernhost::cuda
