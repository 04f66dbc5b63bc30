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

/// Numbers one file's categories: by COCO's ids if the labels are COCO's, else as the class + 1.
struct CocoNumbering {
    /// Throws Error, naming `file`, if this class needs the other numbering than an earlier one.
    std::int64_t id_of(std::int64_t class_id, std::string_view label, std::string_view file);

    /// Empty until a class has come for which the two differ.
    std::optional<bool> uses_cocos_ids;
};

} // namespace kernhost
