#pragma once

#include "core/error.hpp"
#include "core/files.hpp"

#include <functional>

namespace kernhost::payload {

/// The bytes are not what the packer wrote.
class DamageError : public Error {
public:
    using Error::Error;
};

/// Above the limit of `bundle`, to leave room for an app's manifest, kernels and plans.
constexpr std::size_t max_entries = 110'000;

/// An archive is a zstd stream of entries, each this header, a relative name and the file's bytes.
/// It has no links and no end mark, so archives joined end to end are an archive too.
struct EntryHeader {
    std::uint64_t size;
    std::uint32_t name_size;
    std::uint32_t executable;
};

/// The files under `folder`, in order of name and without times or owners, so that the same files
/// give the same bytes. `level` is zstd's.
std::string pack_folder(const fs::path& folder, int level);
/// The same bytes, handed over piece by piece, for a folder that may not fit in memory.
void pack_folder(const fs::path& folder, int level,
                 const std::function<void(std::string_view)>& write);

/// About how many bytes its files take.
std::uint64_t unpacked_size(std::string_view archive);

/// Writes the entries under `folder`, never over a file that exists. Throws DamageError for a bad
/// archive, and std::system_error when the folder cannot be written.
void unpack_archive(std::string_view archive, const fs::path& folder);

} // namespace kernhost::payload
