#include "device/cuda/context.hpp"

#include "core/error.hpp"
#include "core/text.hpp"

#include <array>

namespace kernhost::cuda {
namespace {

constexpr int attribute_major = 75;
constexpr int attribute_minor = 76;
constexpr int relaxed_capture_mode = 2;

} // namespace

Context::Context(const LibrarySearch& libraries, int ordinal) : driver_(libraries) {
    constexpr std::string_view action = "opening the device";
    int count = 0;
    driver_.check(driver_.cuDeviceGetCount(&count), action);
    if (ordinal >= count) {
        throw InputError("there is no cuda:{}: the driver sees {}", ordinal, counted(count, "GPU"));
    }
    int device = 0;
    int major = 0;
    int minor = 0;
    std::array<char, 256> name{};
    driver_.check(driver_.cuDeviceGet(&device, ordinal), action);
    driver_.check(driver_.cuDeviceGetName(name.data(), name.size(), device), action);
    driver_.check(driver_.cuDeviceGetAttribute(&major, attribute_major, device), action);
    driver_.check(driver_.cuDeviceGetAttribute(&minor, attribute_minor, device), action);
    info_ = {.kind = DeviceKind::cuda,
             .ordinal = ordinal,
             .name = name.data(),
             .architecture = major * 10 + minor};
    driver_.check(driver_.cuDriverGetVersion(&info_.driver_version), action);
    driver_.check(driver_.cuDevicePrimaryCtxRetain(&handle_, device), action);
}

const Driver& Context::bind() const noexcept {
    ContextHandle current = nullptr;
    driver_.cuCtxGetCurrent(&current);
    if (current != handle_) driver_.cuCtxSetCurrent(handle_);

    // While ONNX Runtime captures its graph, an allocation on any thread that is still in the
    // default mode fails, and breaks the capture.
    thread_local bool relaxed = false;
    if (!relaxed) {
        int mode = relaxed_capture_mode;
        relaxed = driver_.cuThreadExchangeStreamCaptureMode(&mode) == success;
    }
    return driver_;
}

} // namespace kernhost::cuda
