#include "outputs/mqtt/publisher.hpp"

#include "core/error.hpp"
#include "core/log.hpp"
#include "outputs/source_names.hpp"

#include <sys/eventfd.h>

#include <csignal>

namespace kernhost {
namespace {

/// OpenSSL writes with no guard against it, and an embedding program may not ignore it.
void block_sigpipe() {
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &signals, nullptr);
}

} // namespace

MqttPublisher::MqttPublisher(Broker broker, std::unique_ptr<Spool> spool, std::string name,
                             std::shared_ptr<std::atomic<std::uint64_t>> lost)
    : broker_(std::move(broker)), name_(std::move(name)), lost_(std::move(lost)),
      wake_(eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC)), spool_(std::move(spool)),
      damaged_(spool_->damaged()) {
    if (!wake_) throw Error("{}: cannot be started: {}", name_, system_message(errno));
    *lost_ += damaged_;
    if (damaged_ > 0)
        log::warning("{}: {} in the spool cannot be read", name_, counted(damaged_, "record"));
    if (spool_->size() > 0) {
        log::info("{}: an earlier run left {} to send first", name_,
                  counted(spool_->size(), "record"));
    }
}

void MqttPublisher::run() {
    block_sigpipe();
    // Only version 5 tells of a message that the broker refuses.
    for (auto version = MqttVersion::v5;;) {
        auto connection = std::make_unique<MqttConnection>(version);
        try {
            serve(*connection);
            break;
        } catch (const std::exception& error) {
            note_answers(*connection);
            // A broker that is restarting hangs up too, so each new start tries 5 first.
            const bool falls_back = version == MqttVersion::v5 && connection->doubts_version();
            version = falls_back ? MqttVersion::v311 : MqttVersion::v5;
            connection.reset();
            if (!pause_after(error.what())) break;
        }
    }
    const std::scoped_lock lock(mutex_);
    ended_ = true;
    changed_.notify_all();
}

bool MqttPublisher::add(const Spool::Entry& entry, Seconds patience) {
    std::unique_lock lock(mutex_);
    while (!spool_->append(entry)) {
        const auto seen = answered_;
        if (!changed_.wait_for(lock, patience, [&] { return answered_ != seen; })) return false;
    }
    wake();
    return true;
}

void MqttPublisher::drain(Seconds patience, bool in_all) {
    std::unique_lock lock(mutex_);
    const auto is_empty = [&] { return spool_->size() == 0; };
    const auto first_wait = std::min(patience, Seconds(1));
    if (changed_.wait_for(lock, first_wait, is_empty)) return;
    if (patience > first_wait) {
        log::info("{}: waiting for the broker to take {}", name_,
                  counted(spool_->size(), "record"));
    }
    for (auto wait = patience - first_wait; !is_empty(); wait = patience) {
        const auto seen = answered_;
        const auto moved = [&] { return is_empty() || (!in_all && answered_ != seen); };
        if (!changed_.wait_for(lock, wait, moved)) return;
    }
}

MqttPublisher::Ending MqttPublisher::stop() {
    std::unique_lock lock(mutex_);
    Ending ending{.records_left = spool_->size(), .spool = spool_->folder()};
    spool_.reset();
    wake();
    changed_.notify_all();
    ending.has_ended = changed_.wait_for(lock, std::chrono::seconds(1), [&] { return ended_; });
    return ending;
}

void MqttPublisher::serve(MqttConnection& connection) {
    connection.open(broker_);
    while (publish_some(connection)) {
        connection.exchange(wake_.get());
        eventfd_t ignored = 0;
        eventfd_read(wake_.get(), &ignored);
        note_answers(connection);
    }
    connection.close();
}

bool MqttPublisher::publish_some(MqttConnection& connection) {
    for (;;) {
        std::unique_lock lock(mutex_);
        if (!spool_) return false;
        const auto entry = connection.has_room() ? spool_->next() : std::nullopt;
        *lost_ += spool_->damaged() - damaged_;
        damaged_ = spool_->damaged();
        lock.unlock();
        if (!entry) return true;
        connection.publish(with_source(broker_.topic, entry->source), entry->record);
    }
}

void MqttPublisher::note_answers(MqttConnection& connection) {
    const auto answers = connection.take_answers();
    if (answers.empty()) return;
    if (retry_.worked()) log::info("{}: connected", name_);
    const std::scoped_lock lock(mutex_);
    if (!spool_) return;
    for (const auto& refusal : answers) {
        spool_->confirm();
        if (!refusal) continue;
        ++*lost_;
        if (std::exchange(last_refusal_, *refusal) != *refusal) {
            log::warning("{}: the broker refuses records, which are lost: {}", name_, *refusal);
        }
    }
    answered_ += answers.size();
    changed_.notify_all();
}

bool MqttPublisher::pause_after(const std::string& failure) {
    std::unique_lock lock(mutex_);
    if (!spool_) return false;
    spool_->rewind();
    const bool is_news = std::exchange(last_failure_, failure) != failure;
    if (retry_.failed() || is_news) {
        log::warning("{}: {}; records wait in the spool while it is tried again", name_, failure);
    }
    return !changed_.wait_until(lock, retry_.due(), [&] { return !spool_; });
}

void MqttPublisher::wake() const { eventfd_write(wake_.get(), 1); }

} // namespace kernhost
