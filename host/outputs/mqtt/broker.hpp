#pragma once

#include "core/files.hpp"
#include "outputs/target.hpp"

namespace kernhost {

/// How to reach an MQTT broker. It holds secrets, so none of it belongs in a message.
struct Broker {
    /// Throws InputError.
    explicit Broker(const Target& target);

    Address address;
    /// It may hold the source placeholder.
    std::string topic;
    std::string client_id;
    /// Empty without TLS.
    fs::path authorities;
    fs::path certificate;
    fs::path key;
};

} // namespace kernhost
