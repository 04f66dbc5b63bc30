#include "compile/nvrtc/nvrtc_headers.hpp"

#include "core/text.hpp"

#include <algorithm>
#include <array>
#include <charconv>

namespace kernhost {

std::map<std::string, std::string_view> nvrtc_stand_ins(); // Made by embed_folder.

namespace {

/// NVRTC has built in whatever of these a kernel can use.
constexpr std::array empty_headers = {
    "assert.h",
    "stdbool.h",
    "stddef.h",
    "stdio.h",
    "string.h",
    "memory.h",
    "time.h",
    "cuda.h",
    "cuda_runtime.h",
    "cuda_runtime_api.h",
    "device_functions.h",
    "device_launch_parameters.h",
    "math_functions.h",
    "vector_functions.h",
    "vector_types.h",
};

/// Each also goes by its C++ name, as math.h by cmath.
constexpr std::array c_headers = {"assert", "float", "limits", "math",   "stddef",
                                  "stdint", "stdio", "stdlib", "string", "time"};

int toolkit_version(const fs::path& folder) {
    constexpr std::string_view marker = "#define CUDART_VERSION";
    const auto header = read_file(folder / "cuda_runtime_api.h");
    const auto at = header.find(marker);
    if (at == std::string::npos) return 0;
    const auto digits = trimmed(std::string_view(header).substr(at + marker.size(), 16));
    int version = 0;
    std::from_chars(digits.data(), digits.data() + digits.size(), version);
    return version;
}

} // namespace

std::map<std::string, std::string> stand_in_headers(bool has_toolkit) {
    constexpr std::string_view fallback_folder = "without_toolkit/";
    std::map<std::string, std::string> headers;
    for (const auto& [name, text] : nvrtc_stand_ins()) {
        if (!name.starts_with(fallback_folder)) {
            headers.emplace(name, text);
        } else if (!has_toolkit) {
            headers.emplace(name.substr(fallback_folder.size()), text);
        }
    }
    for (const auto* name : empty_headers) headers.emplace(name, "\n");
    for (const std::string_view name : c_headers) {
        headers.emplace(formatted("c{}", name), formatted("#include <{}.h>\n", name));
    }
    return headers;
}

std::vector<fs::path> toolkit_folders_near(const fs::path& library) {
    std::vector<fs::path> folders;
    std::error_code missing;
    for (const auto& file : {fs::canonical(library, missing), library}) {
        // A toolkit or conda; pip's separate packages; Debian's /usr/lib/ARCHITECTURE.
        for (const auto* relative : {"../include", "../../cuda_runtime/include", "../../include"}) {
            const auto folder = fs::canonical(file.parent_path() / relative, missing);
            if (missing || std::ranges::count(folders, folder) > 0) continue;
            if (fs::exists(folder / "cuda_fp16.h", missing) &&
                fs::exists(folder / "cuda_runtime_api.h", missing)) {
                folders.push_back(folder);
            }
        }
    }
    return folders;
}

std::vector<fs::path> toolkit_include_path(const fs::path& library, int nvrtc_version) {
    for (const auto& folder : toolkit_folders_near(library)) {
        if (toolkit_version(folder) / 1000 != nvrtc_version / 1000) continue;
        std::vector<fs::path> path = {folder};
        // CUDA 13 has libcu++ in a folder of its own, and pip has a package for each part.
        for (const auto* relative : {"cccl", "../../cuda_cccl/include", "../../cuda_nvcc/include",
                                     "../../curand/include"}) {
            std::error_code missing;
            auto part = fs::canonical(folder / relative, missing);
            if (!missing) path.push_back(std::move(part));
        }
        return path;
    }
    return {};
}

} // namespace kernhost
