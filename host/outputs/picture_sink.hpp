#pragma once

#include "outputs/file_sink.hpp"

namespace kernhost {

/// Writes each final picture as a file. `target` is a folder, which is made if need be, or a .jpg,
/// .jpeg or .png name for the first frame, which later frames take with a number.
std::unique_ptr<FileSink> make_picture_sink(const fs::path& target);

} // namespace kernhost
