#include "device/shared_memory.hpp"

#include "core/error.hpp"
#include "core/files.hpp"

namespace kernhost {

bool is_integrated(const Device& device) {
    constexpr int attribute_integrated = 18;
    return device.info().kind == DeviceKind::cuda &&
           device.attribute(attribute_integrated).value_or(0) != 0;
}

bool wants_mapped_memory(const Device& device) {
    const auto choice = environment_variable("KERNHOST_MEMORY").value_or("auto");
    if (choice == "auto") return is_integrated(device);
    if (choice != "mapped" && choice != "copied") {
        throw InputError("KERNHOST_MEMORY must be 'auto', 'mapped' or 'copied', not '{}'", choice);
    }
    return choice == "mapped" && device.info().kind == DeviceKind::cuda;
}

} // namespace kernhost
