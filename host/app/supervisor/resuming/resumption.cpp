#include "app/supervisor/resuming/resumption.hpp"

#include "core/error.hpp"
#include "core/log.hpp"
#include "core/text.hpp"
#include "media/live_source.hpp"

#include <algorithm>

namespace kernhost {
namespace {

using Seconds = std::chrono::duration<double>;

struct Pace {
    Seconds shortest_pause;
    double bytes_a_second = 0;
};
constexpr Pace pace_for_files{Seconds(0.1), 10e6};
/// A camera is read for years, often on flash memory that wears out.
constexpr Pace pace_for_cameras{Seconds(2), 20e3};

[[noreturn]] void refuse(std::string_view cause) {
    throw InputError("--resume: {}, so the results would be a mixture of two runs. Leave --resume "
                     "out to start again",
                     cause);
}

} // namespace

Resumption::Resumption(const JobPlan& plan, const OutputClaim& claim)
    : plan_(plan), file_(plan), starts_(first_starts(claim, plan.options.earlier)),
      first_new_index_(starts_.size()), run_{.command = command_hash(plan)} {
    for (const auto& source : plan.spec.sources) {
        live_.push_back(is_live(source.uri));
        run_.sources.push_back({.name = source.name});
    }
    const bool resumes =
        plan.options.earlier == Earlier::resume && std::ranges::count(live_, false) > 0;
    const bool appends =
        std::ranges::any_of(starts_, [](const auto& start) { return start.after.has_value(); });
    auto earlier = resumes || appends ? file_.read() : std::nullopt;
    if (earlier && appends) take_live_state(*earlier);
    if (!resumes) return;

    const auto& kept = claim.earlier_results();
    const bool holds_results = std::ranges::any_of(
        kept, [](const auto& results) { return results.frames_kept.value_or(1) > 0; });
    if (earlier && holds_results) {
        resume_files(*earlier, claim);
    } else {
        log::info("--resume: no checkpoint fits these outputs, so the run starts at the beginning");
    }
}

void Resumption::take_live_state(SavedRun& earlier) {
    run_.scripts = earlier.scripts;
    for (std::size_t source = 0; source < starts_.size(); ++source) {
        auto& own = run_.sources[source];
        const auto same = std::ranges::find(earlier.sources, own.name, &SavedRun::Source::name);
        if (!starts_[source].after || same == earlier.sources.end()) continue;
        own.states = std::move(same->states);
        starts_[source].scripts = earlier.scripts;
    }
}

void Resumption::refuse_if_changed(const SavedRun& earlier) const {
    if (earlier.command != run_.command) {
        refuse("the earlier run had another pipeline, --model, --set, --loop or --device, or was "
               "made by another release of kernhost");
    }
    for (const auto& [file, hash] : earlier.files) {
        if (read_file_version(file, {}).hash != hash) refuse(file + " has changed");
    }
    if (!std::ranges::equal(earlier.sources, run_.sources, {}, &SavedRun::Source::name,
                            &SavedRun::Source::name)) {
        refuse("the earlier run had other sources");
    }
    for (std::size_t source = 0; source < starts_.size(); ++source) {
        const auto& spec = plan_.spec.sources[source];
        if (!live_[source] && earlier.sources[source].contents != contents_hash(spec)) {
            refuse(spec.name + " has changed");
        }
    }
}

void Resumption::resume_files(SavedRun& earlier, const OutputClaim& claim) {
    refuse_if_changed(earlier);
    run_.fell_back = earlier.fell_back;
    std::int64_t frames_done = 0;
    for (std::size_t source = 0; source < starts_.size(); ++source) {
        starts_[source].resumed = true;
        if (live_[source]) continue;
        auto& own = run_.sources[source] = std::move(earlier.sources[source]);
        // An output may have lost its end since, as in a power cut.
        const auto kept = claim.earlier_results()[source].frames_kept;
        if (own.after && kept && *kept <= own.after->index) {
            own.after.reset();
            own.states.clear();
        }
        if (own.after) frames_done += own.after->index + 1;
    }
    log::info("resuming after {}", counted(frames_done, "frame"));
}

std::vector<SourceStart> Resumption::starts() const {
    auto starts = starts_;
    for (std::size_t source = 0; source < starts.size(); ++source) {
        const auto& saved = run_.sources[source];
        auto& start = starts[source];
        if (!live_[source]) start.after = saved.after;
        start.states = saved.states;
        start.frames_sent = saved.frames_sent;
        start.resumed = start.resumed || has_begun();
    }
    return starts;
}

void Resumption::note_death() {
    for (std::size_t source = 0; source < starts_.size(); ++source) {
        const auto& after = run_.sources[source].after;
        const auto next = after ? after->index + 1 : 0;
        if (!live_[source] && next < first_new_index_[source]) behind_.insert(source);
    }
}

void Resumption::begin() {
    if (!starts_.front().resumed && !starts_.front().after) file_.disown_outputs();
    writer_ = std::jthread(std::bind_front(&Resumption::keep_on_disk, this));
}

void Resumption::note(const Running& running) {
    const std::scoped_lock lock(mutex_);
    run_.files = running.files;
    auto before = std::exchange(run_.scripts, {});
    for (const auto& stage : running.stages) run_.scripts[stage.name] = stage.hash;
    // Until its first checkpoint, an earlier run's state must not pass for these scripts' own.
    for (std::size_t source = 0; source < starts_.size(); ++source) {
        if (starts_[source].scripts.empty()) continue;
        std::erase_if(run_.sources[source].states, [&](const SavedState& state) {
            return before[state.stage] != run_.scripts[state.stage];
        });
    }
}

bool Resumption::note(const FrameResult& result) {
    auto& first_new = first_new_index_.at(result.source);
    if (result.index + 1 >= first_new) behind_.erase(result.source);
    if (result.index < first_new) return false;
    first_new = result.index + 1;
    const bool live = live_[result.source];
    if (auto& start = starts_[result.source]; live) {
        start.after = {result.index, result.time, result.place, result.timestamp};
        start.highest_track_id = std::max(start.highest_track_id, result.highest_track_id);
    }
    const std::scoped_lock lock(mutex_);
    auto& sent = run_.sources[result.source].frames_sent;
    sent = std::max(sent, result.index + 1);
    run_.fell_back = run_.fell_back || (result.fell_back && !live);
    return true;
}

void Resumption::note(Checkpoint checkpoint) {
    starts_.at(checkpoint.source).scripts.clear();
    const std::scoped_lock lock(mutex_);
    auto& source = run_.sources.at(checkpoint.source);
    source.after = checkpoint.after;
    source.states = std::move(checkpoint.states);
    is_unsaved_ = true;
    changed_.notify_one();
}

void Resumption::keep_on_disk(const std::stop_token& stop) try {
    if (plan_.spec.outputs.empty()) return;
    file_.begin();
    for (std::size_t source = 0; source < live_.size(); ++source) {
        auto contents = live_[source] ? std::string() : contents_hash(plan_.spec.sources[source]);
        const std::scoped_lock lock(mutex_);
        run_.sources[source].contents = std::move(contents);
    }
    const auto pace = plan_.has_live_source() ? pace_for_cameras : pace_for_files;
    std::unique_lock lock(mutex_);
    for (bool is_last = false; !is_last;) {
        changed_.wait(lock, stop, [&] { return is_unsaved_; });
        is_last = stop.stop_requested();
        is_unsaved_ = false;
        const auto run = run_;
        lock.unlock();
        const Seconds earned(static_cast<double>(file_.write(run)) / pace.bytes_a_second);
        lock.lock();
        changed_.wait_for(lock, stop, std::max(earned, pace.shortest_pause), [] { return false; });
    }
} catch (const std::exception& error) {
    log::warning("checkpoints are not kept on disk, so a later run cannot go on from this one: {}",
                 std::string_view(error.what()));
}

} // namespace kernhost
