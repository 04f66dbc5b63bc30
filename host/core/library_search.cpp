#include "core/library_search.hpp"

#include "core/error.hpp"

#include <array>
#include <ranges>
#include <set>

namespace kernhost {
namespace {

constexpr std::array site_patterns = {"onnxruntime/capi", "nvidia/*/lib", "tensorrt_libs",
                                      "tensorrt"};
constexpr std::array system_patterns = {
    "usr/local/cuda/lib64",
    "usr/local/cuda*/lib64",
    "usr/local/cuda*/targets/*/lib",
    "opt/cuda*/lib64",
    "usr/local/nvidia/lib64",
    "usr/lib/wsl/lib",
    "usr/lib/*-linux-gnu",
    "usr/lib/*-linux-gnu/{nvidia,tegra}",
    "opt/nvidia/l4t-gpu-libs/*",
    "usr/lib64",
    "usr/lib",
    "usr/local/lib",
    "opt/onnxruntime*/lib",
    "opt/TensorRT*/lib",
    "usr/local/TensorRT*/lib",
    "opt/conda/lib",
    "opt/conda/envs/*/lib",
};
constexpr std::array home_patterns = {
    "{miniforge3,mambaforge,miniconda3,anaconda3,micromamba}/lib",
    "{miniforge3,mambaforge,miniconda3,anaconda3,micromamba,.conda}/envs/*/lib",
};

std::string escaped(const fs::path& folder) {
    std::string pattern;
    for (const char c : folder.native()) {
        if (std::string_view("*?[]{}\\").find(c) != std::string_view::npos) pattern += '\\';
        pattern += c;
    }
    return pattern;
}

/// Appends the matches, highest version first, leaving out dangling links and repeats.
void add_matches(const fs::path& folder, std::string_view pattern, std::vector<fs::path>& found,
                 std::set<fs::path>& seen) {
    const auto matches = glob_paths((fs::path(escaped(folder)) / pattern).string());
    for (const auto& match : matches | std::views::reverse) {
        std::error_code dangling;
        const auto real = fs::canonical(match, dangling);
        if (!dangling && seen.insert(real).second) found.push_back(match);
    }
}

} // namespace

LibrarySearch::LibrarySearch(std::vector<fs::path> sites, fs::path root)
    : sites_(std::move(sites)), root_(std::move(root)) {}

std::vector<fs::path> LibrarySearch::folders() const {
    std::vector<fs::path> found;
    std::set<fs::path> seen;
    for (const auto& site : sites_) {
        for (const auto* pattern : site_patterns) add_matches(site, pattern, found, seen);
    }
    for (const auto* pattern : system_patterns) add_matches(root_, pattern, found, seen);
    const auto under_root = [&](const fs::path& path) { return root_ / path.relative_path(); };
    if (const auto prefix = environment_variable("CONDA_PREFIX")) {
        add_matches(under_root(*prefix), "lib", found, seen);
    }
    if (const auto home = environment_variable("HOME")) {
        for (const auto* pattern : home_patterns) {
            add_matches(under_root(*home), pattern, found, seen);
        }
    }
    return found;
}

std::vector<fs::path> LibrarySearch::find(std::string_view stem,
                                          const char* override_variable) const {
    const auto pattern = formatted("{}.so{{,.[0-9]*}}", stem);
    std::vector<fs::path> found;
    std::set<fs::path> seen;
    const auto chosen =
        override_variable != nullptr ? environment_variable(override_variable) : std::nullopt;
    if (!chosen) {
        for (const auto& folder : folders()) add_matches(folder, pattern, found, seen);
        return found;
    }
    std::error_code unreadable;
    if (fs::is_regular_file(*chosen, unreadable)) return {fs::absolute(*chosen)};
    add_matches(fs::absolute(*chosen), pattern, found, seen);
    if (found.empty()) {
        throw InputError("{}={} is neither {}.so nor a folder that holds it",
                         std::string_view(override_variable), *chosen, stem);
    }
    return found;
}

} // namespace kernhost
