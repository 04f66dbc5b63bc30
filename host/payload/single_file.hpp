#pragma once

#include "core/files.hpp"
#include "core/immovable.hpp"

namespace kernhost::payload {

/// The launcher, then the archive, then a trailer with the archive's place and a checksum.
std::string make_single_file(std::string_view launcher, std::string_view archive);

/// A single file, mapped so that only what is used is read.
class SingleFile : Immovable {
public:
    /// Throws DamageError when the trailer is missing, and Error when the file cannot be read.
    explicit SingleFile(const fs::path& path);
    ~SingleFile();

    /// The checksum that the trailer states; it names the unpacked runtime.
    [[nodiscard]] const std::string& checksum() const { return checksum_; }
    /// Changes when the file is copied or written, so one check of the contents can be remembered.
    [[nodiscard]] const std::string& identity() const { return identity_; }
    /// Reads the whole file, and throws DamageError unless it matches the checksum.
    void verify() const;
    [[nodiscard]] std::string_view archive() const { return contents_.substr(archive_offset_); }

private:
    std::string checksum_;
    std::string identity_;
    std::size_t archive_offset_ = 0;
    std::string_view contents_;
};

/// The running program's own file, without links; works where /proc is not mounted.
fs::path own_executable();

} // namespace kernhost::payload
