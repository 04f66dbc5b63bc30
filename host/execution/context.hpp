#pragma once

#include "compile/device_copies.hpp"
#include "core/runtime_layout.hpp"
#include "device/debug_mode.hpp"
#include "device/deferred_releases.hpp"

namespace kernhost {

/// A device with everything that compiles for it and runs on it.
struct Context : Immovable {
    Context(RuntimeLayout runtime, LibrarySearch search, std::shared_ptr<Device> opened);

    [[nodiscard]] Device& device() const { return *resources.device; }
    [[nodiscard]] bool on_gpu() const { return device().info().kind == DeviceKind::cuda; }

    /// Each launch is then waited for, which a replay cannot do.
    const bool debug = debug_mode();
    RuntimeLayout layout;
    LibrarySearch libraries;
    DeviceResources resources;
    Compiler compiler;
    DeviceCopies copies;
    /// For work outside any stage.
    WorkQueue default_queue;
    /// CUDA's legacy default stream, which torch and CuPy use unless told otherwise.
    std::shared_ptr<Stream> legacy_stream;
    DeferredReleases deferred_releases;
    /// Set by `check --arch`: kernels must compile for this GPU, which need not be present.
    std::optional<Compiler> checked_target;
};

} // namespace kernhost
