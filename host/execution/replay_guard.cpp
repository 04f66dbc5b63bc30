#include "execution/replay_guard.hpp"

#include <algorithm>

namespace kernhost {

ReplayGuard::Geometry::Geometry(const Image& image) : layout(image.layout) {
    constexpr DevicePtr widest_access = 16; // A recorded copy has chosen its width.
    const auto where = image.descriptor();
    pitches = where.pitches;
    std::ranges::transform(where.planes, misalignments.begin(),
                           [](DevicePtr plane) { return plane % widest_access; });
}

ReplayGuard::ReplayGuard(const Recording& recording) : premises_(recording.premises) {
    for (const auto& frame : recording.before) {
        auto& expected = frames_.emplace_back();
        if (recording.read_layouts) expected.geometry.emplace(frame.image);
        if (recording.read_sources) {
            expected.source = frame.source;
            expected.state_revision = frame.source->state_revision;
        }
        for (const auto& [name, value] : frame.arrays.entries()) {
            expected.arrays.emplace_back(
                name, recording.read_arrays.contains(name) ? std::optional(value) : std::nullopt);
        }
    }
}

bool ReplayGuard::Expected::accepts(const Frame& frame) const {
    if (geometry && *geometry != Geometry(frame.image)) return false;
    if (source && (source != frame.source || state_revision != source->state_revision)) {
        return false;
    }
    const auto is_alike = [](const auto& wanted, const NamedArrays::Entry& found) {
        return (!wanted.second || *wanted.second == found.value) && wanted.first == found.name;
    };
    return std::ranges::equal(arrays, frame.arrays.entries(), is_alike);
}

bool ReplayGuard::accepts(std::span<const Frame> frames) const {
    return std::ranges::equal(frames_, frames, &Expected::accepts);
}

bool ReplayGuard::is_outdated() const {
    return !std::ranges::all_of(premises_, [](const Premise& holds) { return holds(); });
}

} // namespace kernhost
