#pragma once

#include "pipeline/frame.hpp"

// Reads arrays that are in host memory.

namespace kernhost {

using ArraysByName = std::map<std::string_view, const NamedArray*>;

/// The host copies of the arrays whose names start with `prefix`, by the rest of their names.
ArraysByName downloaded(const Frame& frame, std::string_view prefix);

/// `array` is contiguous.
bool any_nonzero(const Array& array);

/// The shortest text that reads back as `value`; null for NaN and infinity, which JSON lacks.
void append_json(std::string& out, float value);
void append_json(std::string& out, double value);

/// A number, or nested lists of them. With labels, integers are written as their names.
void append_json(std::string& out, const Array& array, const Labels& labels = {});

} // namespace kernhost
