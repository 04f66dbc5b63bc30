#include "compile/nvrtc/carried_nvrtc.hpp"

#include "core/error.hpp"
#include "payload/pieces.hpp"
#include "payload/runtime_store.hpp"

#include <fstream>
#include <iterator>

namespace kernhost {

std::optional<CarriedNvrtc> CarriedNvrtc::in(const RuntimeLayout& runtime, const fs::path& cache) {
    // Its checksum, its version and then its architectures, parted by spaces.
    std::ifstream description(runtime.root / "lib/nvrtc.txt");
    std::string checksum;
    CarriedNvrtc carried;
    if (!(description >> checksum >> carried.abilities_.version)) return std::nullopt;
    carried.abilities_.architectures.assign(std::istream_iterator<int>(description), {});
    carried.abilities_.makes_cubin = true;
    carried.runtime_ = runtime.root;
    carried.folder_ = cache / "nvrtc" / checksum;
    return carried;
}

NvrtcLibrary CarriedNvrtc::load() const {
    // Once the library and its built-ins are loaded, their folder may be cleared.
    const auto held = payload::unpacked_on_demand(runtime_, payload::compiler_piece, folder_);
    try {
        return NvrtcLibrary(held.root / formatted("libnvrtc.so.{}", abilities_.version / 1000));
    } catch (const Error& error) {
        throw Error("{}; delete {} and start again", std::string_view(error.what()),
                    folder_.string());
    }
}

} // namespace kernhost
