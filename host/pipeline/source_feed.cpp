#include "pipeline/source_feed.hpp"

#include "core/error.hpp"
#include "core/log.hpp"

#include <thread>

namespace kernhost {

SourceFeed::SourceFeed(const SourceSpec& spec, std::size_t number, DeviceResources resources,
                       const FeedOptions& options, std::optional<Cursor> after)
    : state_(std::make_shared<SourceState>(spec, number)), resources_(std::move(resources)),
      options_(options) {
    try {
        source_ = open_source(spec.uri, resources_);
    } catch (const InputError& error) {
        if (spec.origin.empty()) throw;
        throw InputError("{}: {}", spec.origin, std::string_view(error.what()));
    }
    const auto& info = source_->info();
    log::write(after ? log::Level::debug : log::Level::info,
               formatted("{}: {}", spec.name, info.description));
    summary_ = {.name = spec.name,
                .frame_count = options.loop ? options.max_frames : info.frame_count,
                .frame_rate = info.frame_rate,
                .uri = spec.uri,
                .live = info.live,
                .description = info.description};
    state_->frame_rate = info.frame_rate;
    if (summary_.frame_count && options.max_frames) {
        summary_.frame_count = std::min(*summary_.frame_count, *options.max_frames);
    }
    if (!after) return;
    next_index_ = after->index + 1;
    must_skip_ = true;
    place_ = after->place;
    time_offset_ = after->time - place_.time;
}

std::optional<Frame> SourceFeed::next(const std::function<bool()>& stopping) {
    const bool wants_more = !stopping() && next_index_ != options_.max_frames;
    if (wants_more && std::exchange(must_skip_, false)) source_->skip(place_.count, place_.time);
    // As with a camera, decoding should not compete with the frame before for the driver.
    if (started_) wait_until(time_offset_ + place_.time + 0.25 / summary_.frame_rate, stopping);
    auto read = wants_more ? source_->read() : std::nullopt;
    if (!read && wants_more && options_.loop && !stopping()) {
        time_offset_ += place_.time + 1 / summary_.frame_rate;
        place_ = {};
        replace_source(nullptr);
        replace_source(open_source(state_->spec.uri, resources_));
        read = source_->read();
    }
    if (!read) {
        replace_source(nullptr); // A decoder holds a good deal of GPU memory.
        return std::nullopt;
    }
    place_ = {place_.count + 1, read->time};
    const auto time = time_offset_ + read->time;
    if (options_.realtime && !summary_.live) wait_until(time, stopping);
    return Frame{.source = state_,
                 .index = next_index_++,
                 .time = time,
                 .picture_file = std::move(read->picture),
                 .image = std::move(read->image),
                 .timestamp = read->timestamp,
                 .place = place_};
}

void SourceFeed::replace_source(std::shared_ptr<Source> source) {
    const std::scoped_lock lock(mutex_);
    source_.swap(source);
}

std::shared_ptr<Source> SourceFeed::source() const {
    const std::scoped_lock lock(mutex_);
    return source_;
}

void SourceFeed::interrupt() {
    if (const auto open = source(); open && summary_.live) open->interrupt();
}

SourceHealth SourceFeed::health() const {
    const auto open = summary_.live ? source() : nullptr;
    return open ? open->health() : SourceHealth{};
}

void SourceFeed::wait_until(double time, const std::function<bool()>& stopping) {
    using Clock = std::chrono::steady_clock;
    const auto offset = std::chrono::round<Clock::duration>(std::chrono::duration<double>(time));
    if (!started_) started_ = Clock::now() - offset;
    const auto due = *started_ + offset;
    while (Clock::now() < due && !stopping()) {
        std::this_thread::sleep_until(std::min(due, Clock::now() + std::chrono::milliseconds(50)));
    }
}

} // namespace kernhost
