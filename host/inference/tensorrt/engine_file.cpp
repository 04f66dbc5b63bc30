#include "inference/tensorrt/engine_file.hpp"

#include "core/text.hpp"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <cstring>

namespace kernhost::tensorrt {
namespace {

using Json = nlohmann::ordered_json;
using Length = std::uint32_t; // Little-endian, as both processors are.

constexpr int max_depth = 32;

std::string python_literal(const Json& value) {
    if (value.is_null()) return "None";
    if (value.is_boolean()) return value.get<bool>() ? "True" : "False";
    if (!value.is_structured()) return value.dump();
    std::vector<std::string> parts;
    for (const auto& [key, item] : value.items()) {
        // JSON turned the class numbers into strings.
        const bool is_number = !key.empty() && (key == "0" || key.front() != '0') &&
                               key.find_first_not_of("0123456789") == std::string::npos;
        const auto label = value.is_array() ? "" : (is_number ? key : Json(key).dump()) + ": ";
        parts.push_back(label + python_literal(item));
    }
    return value.is_array() ? "[" + joined(parts) + "]" : "{" + joined(parts) + "}";
}

} // namespace

EngineFile::EngineFile(std::shared_ptr<const std::string> contents)
    : bytes(std::move(contents)), plan(*bytes) {
    Length length = 0;
    if (plan.size() <= sizeof length) return;
    std::memcpy(&length, plan.data(), sizeof length);
    const auto rest = plan.substr(sizeof length);
    if (length > rest.size() || rest.front() != '{') return;
    const auto shallow = [](int depth, Json::parse_event_t, Json&) { return depth < max_depth; };
    const auto prefix = Json::parse(rest.substr(0, length), shallow, false);
    if (!prefix.is_object()) return;
    plan = rest.substr(length);
    for (const auto& [key, value] : prefix.items()) {
        metadata[key] = value.is_string() ? value.get<std::string>() : python_literal(value);
    }
}

std::string metadata_prefix(const Metadata& metadata) {
    auto object = Json::object();
    for (const auto& [key, text] : metadata) object[key] = text;
    const auto text = object.dump(-1, ' ', false, Json::error_handler_t::replace);
    const auto length = static_cast<Length>(text.size());
    return std::string(reinterpret_cast<const char*>(&length), sizeof length) + text;
}

} // namespace kernhost::tensorrt
