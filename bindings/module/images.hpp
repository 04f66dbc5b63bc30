#pragma once

#include "bindings/module/script_objects.hpp"

namespace kernhost::python {

/// Raises ValueError for an unknown format or colour space, or a pixel aspect out of range.
ImageLayout to_layout(int width, int height, std::string_view format, std::string_view color,
                      float pixel_aspect);

/// A kh.Array for each plane. While recording, this ties the recording to the picture's layout.
py::tuple planes_of(const ScriptImage& picture);

} // namespace kernhost::python
