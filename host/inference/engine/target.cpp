#include "inference/engine/target.hpp"

#include "core/error.hpp"
#include "core/files.hpp"
#include "core/whole_number.hpp"

#include <algorithm>
#include <array>

namespace kernhost::engine {
namespace {

constexpr int attribute_processors = 16;
constexpr int kibibyte = 1024;

struct Generation {
    int architecture;
    int processors;
    int shared_kibibytes;
};

constexpr auto generations = std::to_array<Generation>({
    {30, 1, 48},
    {53, 1, 64},
    {60, 20, 64},
    {62, 2, 64},
    {70, 80, 96},
    {72, 6, 96},
    {75, 40, 64},
    {80, 108, 164},
    {86, 68, 100},
    {87, 8, 164},
    {89, 58, 100},
    {90, 132, 228},
    {101, 20, 228},
    {103, 148, 228},
    {110, 20, 228},
    {120, 70, 100},
});

const Generation& generation_of(int architecture) {
    return *std::prev(
        std::ranges::upper_bound(generations, architecture, {}, &Generation::architecture));
}

} // namespace

int Target::shared_bytes_of_a_processor() const {
    return generation_of(architecture).shared_kibibytes * kibibyte;
}

Target usual_target(int architecture) {
    const int shared = architecture >= 80 ? 99 : architecture >= 75 ? 64 : 48;
    return {architecture, generation_of(architecture).processors, shared * kibibyte};
}

Target target_of(const Device& device) {
    const bool on_gpu = device.info().kind == DeviceKind::cuda;
    int architecture = on_gpu ? device.info().architecture : 80;
    if (const auto setting = environment_variable("KERNHOST_ENGINE_ARCH")) {
        const int wanted = parse_architecture(*setting, "KERNHOST_ENGINE_ARCH=");
        if (on_gpu && wanted > architecture) {
            throw InputError(
                "KERNHOST_ENGINE_ARCH={}: this GPU is sm_{}, and runs no later kernels", *setting,
                architecture);
        }
        architecture = wanted;
    }
    auto target = usual_target(architecture);
    if (on_gpu) {
        target.processors =
            std::max(1, device.attribute(attribute_processors).value_or(target.processors));
    } else {
        target.processors = 4;
        target.shared_bytes = 48 * kibibyte;
    }
    return target;
}

int parse_architecture(std::string_view text, std::string_view origin) {
    const auto digits = text.starts_with("sm_") ? text.substr(3) : text;
    const int architecture = parse_whole_number<std::uint16_t>(digits).value_or(0);
    if (architecture < 30 || architecture > 999) {
        throw InputError("{}{}: name a GPU architecture, as in sm_87", origin, text);
    }
    return architecture;
}

} // namespace kernhost::engine
