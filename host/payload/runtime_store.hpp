#pragma once

#include "payload/single_file.hpp"

namespace kernhost::payload {

/// An unpacked runtime or app, which is not cleared while this object, or a forked copy of it,
/// lives.
struct HeldRuntime {
    fs::path root;
    FileDescriptor lock;
};

/// Empty when no whole runtime is unpacked at `root`.
std::optional<HeldRuntime> hold_runtime(const fs::path& root);

/// How many of the most recently used runtimes stay although nothing is using them.
constexpr std::size_t kept_runtimes = 3;

/// The file's runtime under `cache`, unpacked first if need be; unpacking also clears old ones.
/// Throws DamageError for a bad file, and InputError with the remedy for an unusable cache.
HeldRuntime unpacked_runtime(const SingleFile& file, const fs::path& cache);
/// The same for a bundle's app, in a store of its own: many apps may share one runtime.
std::optional<HeldRuntime> unpacked_app(const SingleFile& file, const fs::path& cache);

/// The folder `root`, into which the on-demand piece `name` of a runtime is first unpacked if need
/// be. An installed runtime has the piece as lib/NAME.archive, and one in the cache leaves it in
/// its single file. Threads and processes may call it at once. Throws Error with the remedy.
HeldRuntime unpacked_on_demand(const fs::path& runtime, std::string_view name,
                               const fs::path& root);

} // namespace kernhost::payload
