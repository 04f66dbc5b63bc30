#pragma once

#include "core/files.hpp"

#include <cstdint>
#include <set>
#include <span>

// What the video and picture outputs share in choosing their files.

namespace kernhost {

/// For each source a short name that is safe in a file name, and that differs from the others:
/// "clips/gate 1.mp4" gives "gate_1", and a second such source "gate_1-2".
std::vector<std::string> file_name_parts(std::span<const std::string> source_names);

/// Throws InputError naming `target` unless a new file can be made in `folder`.
void check_can_create_in(const fs::path& folder, const fs::path& target);

/// Makes the folder if need be. Throws InputError unless new files can be made in it.
void make_output_folder(const fs::path& folder);

/// Makes a path absolute and follows its links, even one to a file that is yet to be made.
fs::path resolved_path(const fs::path& path);

/// The files that a run reads, recognised under any of their names.
class InputFiles {
public:
    void add(const fs::path& file);
    void add_source(const std::string& uri);
    [[nodiscard]] bool contains(const fs::path& file) const;

    /// Throws InputError when `target` is an input or a folder.
    void check_replaceable(const fs::path& target) const;

private:
    std::set<std::pair<std::uint64_t, std::uint64_t>> identities_;
};

} // namespace kernhost
