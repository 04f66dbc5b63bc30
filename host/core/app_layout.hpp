#pragma once

#include "core/files.hpp"

namespace kernhost {

/// The launcher sets it to the app's folder, which its child processes thereby find too.
constexpr const char* app_variable = "KERNHOST_APP";

/// Where things are in a bundle's unpacked app. The package _kernhost_tools.bundle lays it out.
struct AppLayout {
    fs::path root;

    [[nodiscard]] fs::path manifest() const { return root / "app.json"; }
    /// The pipeline and all that it reads.
    [[nodiscard]] fs::path files() const { return root / "files"; }
    [[nodiscard]] fs::path kernels() const { return root / "kernels"; }
    [[nodiscard]] fs::path site() const { return root / "site"; }
    /// Made on the box: for each overlay, a view of it and the files together.
    [[nodiscard]] fs::path views() const { return root / "views"; }
};

/// Empty unless this process is a bundle's.
inline std::optional<AppLayout> running_app() {
    const auto root = environment_variable(app_variable);
    return root ? std::optional(AppLayout{*root}) : std::nullopt;
}

/// Goes by the paths' text alone.
inline bool lies_under(const fs::path& path, const fs::path& folder) {
    return path.native().starts_with((folder / "").native());
}

} // namespace kernhost
