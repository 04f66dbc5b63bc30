#include "media/sources/cameras/camera_options.hpp"

#include "core/error.hpp"
#include "core/uri.hpp"
#include "core/whole_number.hpp"

#include <algorithm>

namespace kernhost {

CameraOptions::CameraOptions(std::string_view uri, std::vector<std::string> other_names) {
    auto known = std::move(other_names);
    known.insert(known.end(), {"width", "height", "fps"});
    const auto mark = uri.find('?');
    if (mark == std::string_view::npos) return;
    for (const auto& [name, value] : options_in(uri.substr(mark + 1))) {
        if (name.empty() && value.empty()) continue;
        if (std::ranges::find(known, name) == known.end()) {
            throw InputError("a camera has no option '{}'{}", name, suggestion(name, known));
        }
        values_[name] = value;
    }
    width = positive_number("width");
    height = positive_number("height");
    rate = positive_number("fps");
    if ((width == 0) != (height == 0)) throw InputError("give both width and height");
}

std::optional<std::string> CameraOptions::text(const std::string& name) const {
    const auto found = values_.find(name);
    if (found == values_.end()) return std::nullopt;
    return found->second;
}

std::optional<unsigned> CameraOptions::number(const std::string& name) const {
    const auto given = text(name);
    if (!given) return std::nullopt;
    return whole_number(name, *given);
}

unsigned CameraOptions::positive_number(const std::string& name) const {
    const auto given = text(name);
    if (!given) return 0;
    const auto value = parse_whole_number<unsigned>(*given).value_or(0);
    if (value == 0) throw InputError("{} must be a whole number above 0, not '{}'", name, *given);
    return value;
}

unsigned whole_number(std::string_view name, std::string_view text) {
    if (const auto number = parse_whole_number<unsigned>(text)) return *number;
    throw InputError("{} must be a whole number, not '{}'", name, text);
}

} // namespace kernhost
