#pragma once

#include "pipeline/frame.hpp"

namespace kernhost {

namespace array_names {
/// Before a column's name: the items of its lists. The column holds each list's start and length.
constexpr std::string_view list_items = "list_items.";
} // namespace array_names

/// Appends the items of the record's `detections` list, and returns how many there are.
/// Stages may have edited the rows, so order and clipping are settled here.
std::size_t append_detections(std::string& out, const Frame& frame);

} // namespace kernhost
