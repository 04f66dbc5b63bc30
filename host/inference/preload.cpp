#include "inference/preload.hpp"

#include "core/error.hpp"
#include "core/log.hpp"
#include "core/shared_library.hpp"

#include <algorithm>

namespace kernhost {

bool is_nvidia_library(std::string_view soname) {
    return (soname.starts_with("libcu") || soname.starts_with("libnv")) &&
           !soname.starts_with("libcuda.");
}

bool preload(const std::string& soname, const std::vector<fs::path>& folders) {
    std::vector<fs::path> candidates;
    for (const auto& folder : folders) {
        if (fs::exists(folder / soname)) candidates.push_back(folder / soname);
    }
    candidates.emplace_back(soname);
    return std::ranges::any_of(candidates, [](const fs::path& candidate) {
        try {
            log::debug("loaded {}", SharedLibrary(candidate).path().string());
            return true;
        } catch (const Error& error) {
            log::debug("{}", std::string_view(error.what()));
            return false;
        }
    });
}

} // namespace kernhost
