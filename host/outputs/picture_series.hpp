#pragma once

#include "outputs/file_sink.hpp"

namespace kernhost {

/// Writes the first final picture as `target`, a .jpg, .jpeg or .png name, and the later ones under
/// that name with a number.
std::unique_ptr<FileSink> make_picture_series_sink(const fs::path& target);

} // namespace kernhost
