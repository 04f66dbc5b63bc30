#include "core/json_text.hpp"

#include <nlohmann/json.hpp>

namespace kernhost {

using Json = nlohmann::ordered_json;

std::string json_string(std::string_view text) {
    return Json(text).dump(-1, ' ', false, Json::error_handler_t::replace);
}

std::string merged_json_objects(std::string_view first, std::string_view second) {
    auto merged = Json::parse(first);
    merged.update(Json::parse(second));
    return merged.dump();
}

} // namespace kernhost
