#pragma once

#include <cstdint>
#include <map>

namespace kernhost {

/// Names a source for as long as a run lasts, whichever other sources come and go. It is no index:
/// keep what belongs to each source in a BySource.
enum class SourceId : std::uint32_t {};

template <class Value> using BySource = std::map<SourceId, Value>;

/// For scripts, the live page and traces.
constexpr std::uint32_t number_of(SourceId id) { return static_cast<std::uint32_t>(id); }

} // namespace kernhost
