#include "device/early_device.hpp"

#include "device/cuda/cuda_device.hpp"

namespace kernhost {

EarlyDevice::EarlyDevice(const DeviceChoice& choice, LibrarySearch libraries) {
    if (choice.kind == DeviceKind::cpu) return;
    opening_ = std::jthread([libraries = std::move(libraries), ordinal = choice.ordinal] {
        try {
            make_cuda_device(libraries, ordinal);
        } catch (const std::exception&) { // NOLINT(bugprone-empty-catch)
        }
    });
}

} // namespace kernhost
