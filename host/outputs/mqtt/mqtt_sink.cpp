#include "outputs/mqtt/mqtt_sink.hpp"

#include "core/cache_folder.hpp"
#include "core/error.hpp"
#include "core/hash.hpp"
#include "core/log.hpp"
#include "outputs/mqtt/publisher.hpp"
#include "outputs/source_names.hpp"
#include "results/record_json.hpp"

#include <algorithm>
#include <ranges>
#include <thread>

namespace kernhost {
namespace {

using Seconds = MqttPublisher::Seconds;

constexpr std::uint64_t default_spool_bytes = 100'000'000;
constexpr double default_wait = 30;
/// A live run ends when somebody stops it, and they are waiting.
constexpr double default_live_wait = 3;

class MqttSink final : public Sink {
public:
    explicit MqttSink(Target target)
        : target_(std::move(target)), wait_(target_.seconds("wait")),
          spool_bytes_(target_.bytes("spool_size").value_or(default_spool_bytes)) {
        if (target_.written("spool").value_or("").find("${") != std::string::npos) {
            target_.refuse("spool", "a folder without secrets, since messages name it");
        }
    }

    ~MqttSink() override {
        if (const auto unsent = stop()) log::warning("{}", *unsent);
    }

    void start(std::span<const SourceSummary> sources) override {
        Broker broker(target_);
        auto spool = open_spool(broker);
        names_ = short_names(sources);
        for (const auto& source : sources) sources_[source.id] = source;
        publisher_ = std::make_shared<MqttPublisher>(std::move(broker), std::move(spool),
                                                     target_.name(), lost_);
        thread_ = std::thread([publisher = publisher_] { publisher->run(); });
    }

    void write(const FrameResult& result) override {
        const auto& source = sources_.at(result.source);
        const bool live = source.live;
        if (!live && result.record.index < source.frames_sent) return;
        const Seconds wait(live ? 0 : wait_.value_or(default_wait));
        if (publisher_->add(
                {.source = names_.at(result.source), .record = record_json(result.record)}, wait)) {
            return;
        }
        if (!live) {
            gave_up_ = true;
            throw Error("{}: the spool is full, and the broker has taken nothing for {} s; "
                        "?spool_size= and ?wait= raise these limits",
                        target_.name(), wait.count());
        }
        ++*lost_;
        if (!std::exchange(warned_, true)) {
            log::warning("{}: the spool is full, and new records are lost; ?spool_size= raises its "
                         "limit",
                         target_.name());
        }
    }

    void finish() override {
        if (!thread_.joinable() || gave_up_) return; // A full spool has failed the run already.
        const bool live = std::ranges::any_of(sources_ | std::views::values, &SourceSummary::live);
        publisher_->drain(Seconds(wait_.value_or(live ? default_live_wait : default_wait)), live);
        if (const auto unsent = stop()) throw Error("{}", *unsent);
    }

    [[nodiscard]] std::map<std::string, std::uint64_t> losses() const override {
        return {{target_.name(), *lost_}};
    }

private:
    [[nodiscard]] std::unique_ptr<Spool> open_spool(const Broker& broker) const {
        if (const auto folder = target_.written("spool")) {
            auto lock = Spool::try_lock(*folder);
            if (!lock) {
                throw InputError("{}: spool={} is in use; each output needs a folder of its own",
                                 target_.name(), *folder);
            }
            return std::make_unique<Spool>(*folder, std::move(lock), spool_bytes_);
        }
        const auto destination = content_hash(
            formatted("{}:{}/{}", broker.address.host, broker.address.port, broker.topic));
        // Several runs may publish to one topic at once.
        for (int slot = 1;; ++slot) {
            const auto folder = cache_folder() / formatted("spool/{:.16}-{}", destination, slot);
            if (auto lock = Spool::try_lock(folder)) {
                return std::make_unique<Spool>(folder, std::move(lock), spool_bytes_);
            }
        }
    }

    /// Says what the broker has not taken, if anything.
    std::optional<std::string> stop() {
        if (!thread_.joinable()) return std::nullopt;
        const auto [records_left, spool, has_ended] = publisher_->stop();
        if (has_ended) {
            thread_.join();
        } else {
            thread_.detach();
        }
        if (records_left == 0) return std::nullopt;
        return formatted("{}: the broker has not taken everything: {} left in the spool {}, for "
                         "the next run to this output to send",
                         target_.name(), counted(records_left, "record"), spool.string());
    }

    Target target_;
    std::optional<double> wait_;
    std::uint64_t spool_bytes_;
    BySource<SourceSummary> sources_;
    BySource<std::string> names_;
    std::shared_ptr<std::atomic<std::uint64_t>> lost_ =
        std::make_shared<std::atomic<std::uint64_t>>();
    std::shared_ptr<MqttPublisher> publisher_;
    std::thread thread_;
    bool warned_ = false;
    bool gave_up_ = false;
};

} // namespace

std::unique_ptr<Sink> make_mqtt_sink(const Target& target) {
    return std::make_unique<MqttSink>(target);
}

} // namespace kernhost
