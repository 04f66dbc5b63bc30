#include "support/devices.hpp"

#include "core/error.hpp"
#include "device/cpu/cpu_device.hpp"
#include "device/cuda/cuda_device.hpp"

#include <catch2/catch_test_macros.hpp>

namespace kernhost::testing {
namespace {

std::shared_ptr<Device> cuda_device_if_any() {
    try {
        return make_cuda_device(LibrarySearch(), 0);
    } catch (const InputError&) {
        return nullptr;
    }
}

} // namespace

void for_each_device(const std::function<void(const DeviceResources&)>& body) {
    SECTION("cpu") { body(DeviceResources(make_cpu_device())); }
    SECTION("cuda") {
        auto device = cuda_device_if_any();
        if (!device) SKIP("no GPU");
        body(DeviceResources(std::move(device)));
    }
}

} // namespace kernhost::testing
