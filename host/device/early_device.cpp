#include "device/early_device.hpp"

#include "device/cuda/cuda_device.hpp"

#include <cstdlib>

namespace kernhost {

EarlyDevice::EarlyDevice(const DeviceChoice& choice, LibrarySearch libraries) {
    if (choice.kind == DeviceKind::cpu) return;
    // Importing NumPy sets these unless they are set, which could move the environment while the
    // driver reads it.
    for (const char* name : {"OPENBLAS_MAIN_FREE", "GOTOBLAS_MAIN_FREE"}) setenv(name, "1", 0);
    opening_ = std::jthread([libraries = std::move(libraries), ordinal = choice.ordinal] {
        try {
            make_cuda_device(libraries, ordinal);
        } catch (const std::exception&) { // NOLINT(bugprone-empty-catch)
        }
    });
}

} // namespace kernhost
