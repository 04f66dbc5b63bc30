#pragma once

#include "bindings/script_objects.hpp"

namespace kernhost::python {

/// Raises ValueError, with a suggestion, for an unknown format or colour space.
ImageLayout to_layout(int width, int height, std::string_view format, std::string_view color);

/// A kh.Array for each plane. While recording, this ties the recording to the picture's layout.
py::tuple planes_of(const ScriptImage& picture);

} // namespace kernhost::python
