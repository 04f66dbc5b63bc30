#include "device/open_device.hpp"

#include "core/error.hpp"
#include "core/log.hpp"
#include "device/cpu/cpu_device.hpp"
#include "device/cuda/cuda_device.hpp"

#include <charconv>

namespace kernhost {

DeviceChoice DeviceChoice::parse(std::string_view text) {
    const auto name = lower_case(trimmed(text));
    if (name == "auto") return {};
    if (name == "cpu") return {.kind = DeviceKind::cpu};
    if (name == "cuda") return {.kind = DeviceKind::cuda};
    if (constexpr std::string_view prefix = "cuda:"; name.starts_with(prefix)) {
        int ordinal = -1;
        const auto* end = name.data() + name.size();
        if (std::from_chars(name.data() + prefix.size(), end, ordinal).ptr == end && ordinal >= 0) {
            return {.kind = DeviceKind::cuda, .ordinal = ordinal};
        }
    }
    throw InputError("'{}' is not a device; choose auto, cuda, cuda:N or cpu", text);
}

std::shared_ptr<Device> open_device(const DeviceChoice& choice, const LibrarySearch& libraries) {
    if (choice.kind == DeviceKind::cpu) return make_cpu_device();
    try {
        auto device = make_cuda_device(libraries, choice.ordinal);
        const auto& info = device->info();
        log::write(
            choice.kind ? log::Level::debug : log::Level::info,
            formatted("using {} ({}, sm_{})", device_label(info), info.name, info.architecture));
        return device;
    } catch (const Error& error) {
        const std::string_view cause = error.what();
        if (choice.kind) throw InputError("the cuda device cannot be used: {}", cause);
        log::info("using the cpu device, because {}", cause);
        return make_cpu_device();
    }
}

std::string device_label(const DeviceInfo& info) {
    return info.kind == DeviceKind::cpu ? "cpu" : formatted("cuda:{}", info.ordinal);
}

} // namespace kernhost
