#pragma once

#include "core/immovable.hpp"
#include "outputs/mqtt/broker.hpp"
#include "outputs/mqtt/library.hpp"

#include <deque>

namespace kernhost {

enum class MqttVersion : std::uint8_t { v5, v311 };

/// One connection to a broker, which publishes at QoS 1. For one thread. Once a call has thrown
/// Error, the connection is of no use, and what had no answer must be published again.
class MqttConnection : Immovable {
public:
    /// Nothing if the broker took the message, else why it never will.
    using Answer = std::optional<std::string>;

    explicit MqttConnection(MqttVersion version) : version_(version) {}

    /// Waits for the name's look-up and for TCP, which nothing can interrupt.
    void open(const Broker& broker);
    void close();

    /// After a failure: whether it may have been for the protocol's version.
    [[nodiscard]] bool doubts_version() const { return doubts_version_; }
    [[nodiscard]] bool has_room() const;

    void publish(const std::string& topic, std::string_view payload);
    /// Waits briefly for the network, or until `wake` can be read, and handles what came.
    void exchange(int wake);
    /// The answers that have come, in the order of the messages.
    std::vector<Answer> take_answers();

private:
    struct Sent {
        int id = 0;
        std::optional<Answer> answer;
    };

    void set_callbacks();
    void on_connect(int code);
    void on_answer(int id, int code);
    void check(int status);

    const Mosquitto& api_ = Mosquitto::get();
    MqttVersion version_;
    bool accepted_ = false;
    bool doubts_version_ = false;
    /// What the callbacks learnt of a failure, which says more than a status does.
    std::string cause_;
    std::deque<Sent> sent_;
    std::unique_ptr<mosquitto, void (*)(mosquitto*)> client_{nullptr, api_.destroy};
};

} // namespace kernhost
