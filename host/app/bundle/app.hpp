#pragma once

#include "core/app_layout.hpp"

namespace kernhost {

/// What a bundle's manifest says about starting it.
struct App {
    /// Throws InputError.
    explicit App(AppLayout unpacked);

    AppLayout layout;
    /// Relative to the app's files.
    fs::path pipeline;
    /// Unless the user names another.
    std::string device;
};

} // namespace kernhost
