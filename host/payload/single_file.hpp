#pragma once

#include "core/files.hpp"
#include "core/immovable.hpp"

#include <memory>

// A single file is the launcher, the runtime's archive, and a trailer with the archive's place and
// a checksum. A bundle has the app's archive and a like entry for it before that trailer.

namespace kernhost::payload {

std::string make_single_file(std::string_view launcher, std::string_view archive);

/// The runtime or the app.
struct Part {
    /// What comes before the archive and is checked with it: the launcher, or nothing.
    std::string_view lead;
    std::string_view archive;
    /// As the trailer states it; it names the unpacked folder.
    std::string checksum;

    /// Reads the whole part.
    [[nodiscard]] std::string actual_checksum() const;
    /// Throws DamageError unless the two agree.
    void verify() const;
};

/// A single file, mapped so that only what is used is read.
class SingleFile : Immovable {
public:
    /// Throws DamageError when the trailer is missing, and Error when the file cannot be read.
    explicit SingleFile(const fs::path& path);

    [[nodiscard]] const Part& runtime() const { return runtime_; }
    /// Empty unless it is a bundle.
    [[nodiscard]] const std::optional<Part>& app() const { return app_; }
    /// Changes when the file is copied or written, so one check of the contents can be remembered.
    /// It ends in a tab and the file's path.
    [[nodiscard]] const std::string& identity() const { return identity_; }

private:
    std::shared_ptr<const void> mapping_;
    std::string identity_;
    Part runtime_;
    std::optional<Part> app_;
};

/// Writes a bundle of the runtime and the files under `app`, whole or not at all. Throws Error.
void write_bundle(const fs::path& bundle, const Part& runtime, const fs::path& app);

/// The running program's own file, without links; works where /proc is not mounted.
fs::path own_executable();

} // namespace kernhost::payload
