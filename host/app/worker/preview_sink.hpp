#pragma once

#include "app/channel.hpp"
#include "results/sink.hpp"

namespace kernhost {

/// Sends the supervisor the pictures that somebody is waiting to see, as JPEG. It encodes on a
/// thread of its own, and passes over what that has no time for.
std::unique_ptr<Sink> make_preview_sink(Channel& channel);

} // namespace kernhost
