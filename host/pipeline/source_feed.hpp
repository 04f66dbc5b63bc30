#pragma once

#include "media/source.hpp"
#include "pipeline/frame.hpp"
#include "pipeline/sink.hpp"

#include <chrono>
#include <functional>

namespace kernhost {

struct FeedOptions {
    /// For each source.
    std::optional<std::int64_t> max_frames;
    /// Holds each frame back until its time has come.
    bool realtime = false;
    bool loop = false;
};

/// A source as the pipeline sees it: numbered frames, limited, looped and paced.
class SourceFeed {
public:
    /// Opens the source. Throws InputError.
    SourceFeed(const SourceSpec& spec, std::size_t number, DeviceResources resources,
               const FeedOptions& options);

    [[nodiscard]] const SourceSummary& summary() const { return summary_; }

    /// Empty at the end, or once `stopping` is true.
    std::optional<Frame> next(const std::function<bool()>& stopping);

private:
    void wait_until(double time, const std::function<bool()>& stopping);

    std::shared_ptr<SourceState> state_;
    DeviceResources resources_;
    FeedOptions options_;
    std::unique_ptr<Source> source_;
    SourceSummary summary_;
    std::int64_t next_index_ = 0;
    double loop_start_ = 0;
    double last_time_ = 0;
    std::chrono::steady_clock::time_point started_;
};

} // namespace kernhost
