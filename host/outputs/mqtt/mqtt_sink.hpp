#pragma once

#include "outputs/target.hpp"
#include "results/sink.hpp"

namespace kernhost {

/// Publishes each record to an MQTT broker at least once, by way of a spool on disk.
std::unique_ptr<Sink> make_mqtt_sink(const Target& target);

} // namespace kernhost
