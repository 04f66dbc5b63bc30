#include "outputs/datasets/coco_categories.hpp"

#include <array>

namespace kernhost {
namespace {

// clang-format off
constexpr std::array<std::string_view, 80> names = {
    "person", "bicycle", "car", "motorcycle", "airplane", "bus", "train", "truck", "boat",
    "traffic light", "fire hydrant", "stop sign", "parking meter", "bench", "bird", "cat", "dog",
    "horse", "sheep", "cow", "elephant", "bear", "zebra", "giraffe", "backpack", "umbrella",
    "handbag", "tie", "suitcase", "frisbee", "skis", "snowboard", "sports ball", "kite",
    "baseball bat", "baseball glove", "skateboard", "surfboard", "tennis racket", "bottle",
    "wine glass", "cup", "fork", "knife", "spoon", "bowl", "banana", "apple", "sandwich",
    "orange", "broccoli", "carrot", "hot dog", "pizza", "donut", "cake", "chair", "couch",
    "potted plant", "bed", "dining table", "toilet", "tv", "laptop", "mouse", "remote",
    "keyboard", "cell phone", "microwave", "oven", "toaster", "sink", "refrigerator", "book",
    "clock", "vase", "scissors", "teddy bear", "hair drier", "toothbrush"};
// clang-format on

/// The ids that the data set reserves, but has no objects for.
constexpr std::array unused_ids = {12, 26, 29, 30, 45, 66, 68, 69, 71, 83};

} // namespace

std::optional<CocoCategory> coco_category(std::int64_t class_id) {
    if (static_cast<std::uint64_t>(class_id) >= names.size()) return std::nullopt;
    int id = static_cast<int>(class_id) + 1;
    for (const int unused : unused_ids) id += unused <= id ? 1 : 0;
    return CocoCategory{.id = id, .name = names.at(class_id)};
}

} // namespace kernhost
