#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace kernhost {

struct CocoCategory {
    /// From 1 to 90, with gaps.
    int id = 0;
    std::string_view name;
};

/// The category of one of the 80 classes that models trained on COCO have.
std::optional<CocoCategory> coco_category(std::int64_t class_id);

} // namespace kernhost
