#include "outputs/datasets/coco_categories.hpp"

#include "core/error.hpp"

#include <algorithm>
#include <array>
#include <cctype>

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

/// The other words that lists of COCO's classes use. The first four are Darknet's.
constexpr auto synonyms =
    std::to_array<std::pair<std::string_view, std::string_view>>({{"motorcycle", "motorbike"},
                                                                  {"airplane", "aeroplane"},
                                                                  {"couch", "sofa"},
                                                                  {"tv", "tv monitor"},
                                                                  {"tv", "television"},
                                                                  {"donut", "doughnut"},
                                                                  {"mouse", "computer mouse"},
                                                                  {"remote", "remote control"},
                                                                  {"keyboard", "computer keyboard"},
                                                                  {"cell phone", "mobile phone"},
                                                                  {"microwave", "microwave oven"},
                                                                  {"refrigerator", "fridge"},
                                                                  {"hair drier", "hair dryer"}});

/// "Potted_Plant" and "potted plant" both give "pottedplant".
std::string letters_of(std::string_view label) {
    std::string letters;
    for (const unsigned char letter : label) {
        if (std::isalnum(letter) != 0) letters += static_cast<char>(std::tolower(letter));
    }
    return letters;
}

bool is_spelling_of(std::string_view name, std::string_view label) {
    const auto letters = letters_of(label);
    return letters == letters_of(name) || std::ranges::any_of(synonyms, [&](const auto& pair) {
               return pair.first == name && letters == letters_of(pair.second);
           });
}

} // namespace

std::optional<CocoCategory> coco_category(std::int64_t class_id) {
    if (static_cast<std::uint64_t>(class_id) >= names.size()) return std::nullopt;
    int id = static_cast<int>(class_id) + 1;
    for (const int unused : unused_ids) id += unused <= id ? 1 : 0;
    return CocoCategory{.id = id, .name = names.at(class_id)};
}

std::int64_t CocoNumbering::id_of(std::int64_t class_id, std::string_view label,
                                  std::string_view file) {
    const auto plain = class_id + 1;
    const auto coco = coco_category(class_id);
    // The first classes have the same ids either way.
    if (coco && coco->id == plain) return plain;
    const bool is_cocos = coco && is_spelling_of(coco->name, label);
    if (is_cocos != uses_cocos_ids.value_or(is_cocos)) {
        throw Error("{}: class {}, '{}', is {}COCO's, unlike an earlier one, so two classes could "
                    "get one category id; add &categories=coco for COCO's ids, or "
                    "&categories=from1 for the class + 1",
                    file, class_id, label, is_cocos ? "" : "not ");
    }
    uses_cocos_ids = is_cocos;
    return is_cocos ? coco->id : plain;
}

} // namespace kernhost
