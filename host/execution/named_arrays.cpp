#include "execution/named_arrays.hpp"

#include <algorithm>

namespace kernhost {
namespace {

constexpr auto name_of = [](const auto& entry) { return std::string_view(entry->name); };

} // namespace

const NamedArray* NamedArrays::find(std::string_view name) const {
    const auto place = std::ranges::lower_bound(entries_, name, {}, name_of);
    return place != entries_.end() && name_of(*place) == name ? &(*place)->value : nullptr;
}

void NamedArrays::set(std::string name, NamedArray value) {
    auto place = std::ranges::lower_bound(entries_, name, {}, name_of);
    if (place == entries_.end() || name_of(*place) != name) place = entries_.emplace(place);
    *place = std::make_shared<const Entry>(Entry{std::move(name), std::move(value)});
}

void NamedArrays::set_all(const NamedArrays& others) {
    decltype(entries_) both;
    both.reserve(entries_.size() + others.entries_.size());
    std::ranges::set_union(others.entries_, entries_, std::back_inserter(both), {}, name_of,
                           name_of);
    entries_ = std::move(both);
}

} // namespace kernhost
