#pragma once

#include "outputs/mqtt/connection.hpp"
#include "outputs/mqtt/spool.hpp"
#include "outputs/retry_schedule.hpp"

#include <atomic>
#include <condition_variable>

namespace kernhost {

/// Moves a spool's records to a broker, in order, connecting again for as long as it takes.
/// A record leaves the spool only when the broker has answered for it.
class MqttPublisher : Immovable {
public:
    using Seconds = std::chrono::duration<double>;

    /// `name` is for messages, and `lost` counts the records that are refused or damaged.
    MqttPublisher(Broker broker, std::unique_ptr<Spool> spool, std::string name,
                  std::shared_ptr<std::atomic<std::uint64_t>> lost);

    /// The work of a thread, until `stop`.
    void run();

    /// False if the spool is full, and the broker has then taken nothing for `patience`.
    bool add(const Spool::Entry& entry, Seconds patience);
    /// Waits for the spool to empty, for `patience` in all or else since the broker last answered.
    void drain(Seconds patience, bool in_all);

    struct Ending {
        std::uint64_t records_left = 0;
        fs::path spool;
        /// Whether `run` has; it cannot while it is connecting to a host that does not answer.
        bool has_ended = false;
    };
    /// Closes the spool.
    Ending stop();

private:
    void serve(MqttConnection& connection);
    /// These return false once stopped.
    bool publish_some(MqttConnection& connection);
    bool pause_after(const std::string& failure);
    void note_answers(MqttConnection& connection);
    void wake() const;

    const Broker broker_;
    const std::string name_;
    const std::shared_ptr<std::atomic<std::uint64_t>> lost_;
    FileDescriptor wake_;

    std::mutex mutex_;
    std::condition_variable changed_;
    /// Null once stopped.
    std::unique_ptr<Spool> spool_;
    std::uint64_t answered_ = 0;
    std::uint64_t damaged_ = 0;
    bool ended_ = false;

    // Only `run` uses these.
    RetrySchedule retry_;
    std::string last_failure_;
    std::string last_refusal_;
};

} // namespace kernhost
