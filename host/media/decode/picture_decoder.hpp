#pragma once

#include "core/files.hpp"
#include "media/image/frame_transfer.hpp"

namespace kernhost {

/// Whether a file that begins with these bytes is a JPEG, PNG, WebP or BMP picture.
bool has_picture_signature(std::string_view bytes);

struct Picture {
    /// Upright, in rgb or gray.
    Image image;
    /// Why part of it is wrong or missing, or else empty.
    std::string damage;
};

/// The file's bytes decide its format, not its name. Throws InputError naming the file when it
/// cannot be read.
Picture decode_picture(const fs::path& file, FrameImporter& importer);

} // namespace kernhost
