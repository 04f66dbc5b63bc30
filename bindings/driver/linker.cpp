#include "bindings/driver/linker.hpp"

#include "device/device_error.hpp"

#include <array>

namespace kernhost::cuda {
namespace {

constexpr int option_error_log = 5;
constexpr int option_error_log_size = 6;
constexpr std::size_t log_size = 16384;

} // namespace

std::string link_code(const SharedContext& context, std::span<const LinkInput> inputs) {
    const auto& driver = context->bind();
    std::array<char, log_size> log{};
    std::array options{option_error_log, option_error_log_size};
    std::array<void*, 2> values{log.data(), reinterpret_cast<void*>(log_size - 1)};
    const auto check = [&](Result result) {
        if (result == success) return;
        const auto cause = formatted("{}\n{}", driver.describe(result), trimmed(log.data()));
        throw DeviceError(result, "linking kernels failed: " + cause, cause);
    };

    Owned<LinkHandle, &Driver::cuLinkDestroy> linker(context);
    check(driver.cuLinkCreate_v2(options.size(), options.data(), values.data(), linker.out()));
    for (const auto& input : inputs) {
        // PTX is read up to a zero byte, which std::string keeps after its contents.
        const auto size = input.code.size() + (input.kind == LinkInput::Kind::ptx ? 1 : 0);
        check(driver.cuLinkAddData_v2(linker.get(), static_cast<int>(input.kind), input.code.data(),
                                      size, input.name.c_str(), 0, nullptr, nullptr));
    }
    void* cubin = nullptr;
    std::size_t size = 0;
    check(driver.cuLinkComplete(linker.get(), &cubin, &size));
    return {static_cast<const char*>(cubin), size};
}

} // namespace kernhost::cuda
