#pragma once

#include "device/device.hpp"
#include "execution/stage_facts.hpp"

#include <chrono>
#include <map>

namespace kernhost {

/// Times the stages of one batch, by events between their work.
class StageTimer : Immovable {
public:
    StageTimer(Device& device, std::shared_ptr<Stream> stream)
        : device_(device), stream_(std::move(stream)) {}

    /// What follows belongs to this stage, or to none.
    void enter(std::optional<std::size_t> stage);
    /// By stage number. The batch must have finished.
    [[nodiscard]] std::map<std::size_t, StageTime> times() const;

private:
    struct Mark {
        std::optional<std::size_t> stage;
        std::unique_ptr<Event> event;
        std::chrono::steady_clock::time_point time;
    };

    Device& device_;
    std::shared_ptr<Stream> stream_;
    std::vector<Mark> marks_;
};

} // namespace kernhost
