#include "pipeline/source_feed.hpp"

#include "core/error.hpp"
#include "core/log.hpp"

#include <thread>

namespace kernhost {

SourceFeed::SourceFeed(const SourceSpec& spec, std::size_t number, DeviceResources resources,
                       const FeedOptions& options)
    : state_(std::make_shared<SourceState>(spec, number)), resources_(std::move(resources)),
      options_(options) {
    try {
        source_ = open_source(spec.uri, resources_);
    } catch (const InputError& error) {
        if (spec.origin.empty()) throw;
        throw InputError("{}: {}", spec.origin, std::string_view(error.what()));
    }
    const auto& info = source_->info();
    log::info("{}: {}", spec.name, info.description);
    summary_ = {.name = spec.name,
                .frame_count = options.loop ? options.max_frames : info.frame_count,
                .frame_rate = info.frame_rate,
                .uri = spec.uri};
    if (summary_.frame_count && options.max_frames) {
        summary_.frame_count = std::min(*summary_.frame_count, *options.max_frames);
    }
}

std::optional<Frame> SourceFeed::next(const std::function<bool()>& stopping) {
    const bool wants_more = !stopping() && next_index_ != options_.max_frames;
    auto read = wants_more ? source_->read() : std::nullopt;
    if (!read && wants_more && options_.loop) {
        loop_start_ = last_time_ + 1 / summary_.frame_rate;
        source_.reset();
        source_ = open_source(state_->spec.uri, resources_);
        read = source_->read();
    }
    if (!read) {
        source_.reset(); // A decoder holds a good deal of GPU memory.
        return std::nullopt;
    }
    last_time_ = loop_start_ + read->time;
    if (options_.realtime) wait_until(last_time_, stopping);
    return Frame{.source = state_,
                 .index = next_index_++,
                 .time = last_time_,
                 .picture_file = std::move(read->picture),
                 .image = std::move(read->image)};
}

void SourceFeed::wait_until(double time, const std::function<bool()>& stopping) {
    using Clock = std::chrono::steady_clock;
    using std::chrono::duration_cast;
    if (next_index_ == 0) started_ = Clock::now();
    const auto due = started_ + duration_cast<Clock::duration>(std::chrono::duration<double>(time));
    while (Clock::now() < due && !stopping()) {
        std::this_thread::sleep_until(std::min(due, Clock::now() + std::chrono::milliseconds(50)));
    }
}

} // namespace kernhost
