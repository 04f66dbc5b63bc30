#pragma once

#include "pipeline/frame.hpp"

// Reads arrays that are in host memory.

namespace kernhost {

/// `array` is contiguous.
bool any_nonzero(const Array& array);

/// The shortest text that reads back as `value`; null for NaN and infinity, which JSON lacks.
void append_json(std::string& out, float value);
void append_json(std::string& out, double value);

/// A number, or nested lists of them. With labels, integers are written as their names.
void append_json(std::string& out, const Array& array, const Labels& labels = {});

} // namespace kernhost
