#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

// The runtime's archive is several archives joined end to end. Those that an app may leave out are
// each led by a label, which to zstd is a frame to skip.

namespace kernhost::payload {

constexpr std::string_view compiler_piece = "nvrtc";

enum class Unpacking : std::uint8_t { at_start, on_demand };

struct Piece {
    /// Empty for one that every runtime needs. Pieces with one name are left out together.
    std::string_view name;
    Unpacking when = Unpacking::at_start;
    /// With its label.
    std::string_view archive;
};

/// What goes before an archive of `size` bytes.
std::string piece_label(std::string_view name, Unpacking when, std::uint64_t size);

/// Joined again, they are `archive`. Throws DamageError for a label that makes no sense.
std::vector<Piece> pieces_of(std::string_view archive);

std::string without_pieces(std::string_view archive, std::span<const std::string> names);

} // namespace kernhost::payload
