#include "payload/pieces.hpp"

#include "payload/archive.hpp"

#include <zstd.h>

#include <algorithm>
#include <array>
#include <cstring>

namespace kernhost::payload {
namespace {

struct Label {
    std::uint32_t magic = ZSTD_MAGIC_SKIPPABLE_START;
    /// The bytes of this label that follow this field.
    std::uint32_t rest_size = 32;
    std::uint64_t archive_size = 0;
    Unpacking when = Unpacking::at_start;
    std::array<char, 23> name{};
};
static_assert(sizeof(Label) == 8 + Label().rest_size);

Piece first_piece(std::string_view archive) {
    Label label{.magic = 0};
    if (archive.size() >= sizeof label) std::memcpy(&label, archive.data(), sizeof label);
    if (label.magic != Label().magic) {
        // If the frame is damaged, unpacking it says how.
        const auto size = ZSTD_findFrameCompressedSize(archive.data(), archive.size());
        return {.archive = ZSTD_isError(size) != 0 ? archive : archive.substr(0, size)};
    }
    if (label.rest_size != Label().rest_size || label.when > Unpacking::on_demand ||
        label.archive_size > archive.size() - sizeof label) {
        throw DamageError("the label of one of its parts makes no sense");
    }
    const auto name = archive.substr(offsetof(Label, name), label.name.size());
    return {.name = name.substr(0, name.find('\0')),
            .when = label.when,
            .archive = archive.substr(0, sizeof label + label.archive_size)};
}

} // namespace

std::string piece_label(std::string_view name, Unpacking when, std::uint64_t size) {
    Label label{.archive_size = size, .when = when};
    if (name.size() > label.name.size()) throw Error("'{}' is too long for a label", name);
    name.copy(label.name.data(), label.name.size());
    return {reinterpret_cast<const char*>(&label), sizeof label};
}

std::vector<Piece> pieces_of(std::string_view archive) {
    std::vector<Piece> pieces;
    while (!archive.empty()) {
        pieces.push_back(first_piece(archive));
        archive.remove_prefix(pieces.back().archive.size());
    }
    return pieces;
}

std::string without_pieces(std::string_view archive, std::span<const std::string> names) {
    std::string kept;
    for (const auto& piece : pieces_of(archive)) {
        if (piece.name.empty() || std::ranges::count(names, piece.name) == 0) kept += piece.archive;
    }
    return kept;
}

} // namespace kernhost::payload
