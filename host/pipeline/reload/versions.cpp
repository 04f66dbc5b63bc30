#include "pipeline/reload/versions.hpp"

#include "core/error.hpp"
#include "core/log.hpp"
#include "device/open_device.hpp"
#include "pipeline/reload/refusal.hpp"
#include "pipeline/reload/trial.hpp"

#include <algorithm>

namespace kernhost {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t max_earlier_versions = 3;
/// A failure may only mean that the rest of the change has not arrived yet.
constexpr auto wait_before_refusing = 150ms;
/// In timeouts. An import may be slow, so it is given long unless a newer save is waiting.
constexpr double import_allowance = 24;

std::map<fs::path, FileStamp> stamps_of(const FileVersions& files) {
    std::map<fs::path, FileStamp> stamps;
    for (const auto& [file, version] : files) stamps.emplace(file, version.stamp);
    return stamps;
}

bool changed_since(const FileVersions& files) {
    return std::ranges::any_of(
        files, [](const auto& entry) { return stamp_of(entry.first) != entry.second.stamp; });
}

std::string short_name(const Pipeline& pipeline) { return pipeline.version().substr(0, 8); }

} // namespace

Versions::Versions(VersionLoader loader, const ReloadOptions& options, HangDetector& hangs,
                   ReportEvent report)
    : loader_(std::move(loader)), watch_(options.watch), blamed_(options.blamed), hangs_(hangs),
      report_(std::move(report)),
      watcher_(watch_ && environment_variable("KERNHOST_WATCH") != "poll"),
      earlier_(loader_.restore(options.history)), fell_back_(options.fell_back) {
    const auto snapshot =
        earlier_.empty() ? loader_.snapshot_of_disk({}) : loader_.snapshot_of(earlier_.back());
    if (!earlier_.empty()) earlier_.pop_back();
    run_from_now(loader_.load(snapshot, nullptr), Running::Cause::start);
}

Versions::~Versions() {
    thread_.request_stop();
    watcher_.wake();
}

std::shared_ptr<Pipeline> Versions::running() const {
    const std::scoped_lock lock(mutex_);
    return running_;
}

std::shared_ptr<Pipeline> Versions::newest() const {
    const std::scoped_lock lock(mutex_);
    return candidate_ ? candidate_ : running_;
}

void Versions::start() {
    if (thread_.joinable()) return;
    // Before the first frame, since the first record makes it a version to go back to.
    loader_.save(running()->snapshot());
    thread_ = std::jthread(std::bind_front(&Versions::work, this));
}

void Versions::request_reload() {
    forced_ = true;
    watcher_.wake();
}

void Versions::work(const std::stop_token& stop) {
    while (!stop.stop_requested()) {
        try {
            const bool more_to_free = free_retired();
            watch_files();
            const bool changed = watcher_.wait(more_to_free || forced_ ? 5ms : 250ms);
            const bool forced = forced_.exchange(false);
            if (changed || forced) attempt(forced);
        } catch (const std::exception& error) {
            refuse(error.what(), Snapshot(), "keeping");
        }
    }
}

void Versions::watch_files() {
    if (!watch_) return;
    std::unique_lock lock(mutex_);
    auto stamps = failed_files_;
    for (const auto& pipeline : {running_, candidate_}) {
        if (pipeline) stamps.merge(stamps_of(loader_.own_files(pipeline->snapshot())));
    }
    lock.unlock();
    watcher_.watch(stamps);
}

void Versions::attempt(bool forced) {
    const std::scoped_lock loading(loading_);
    if (!forced && reloaded_files_ && Blame{*reloaded_files_}.stands()) return;
    reloaded_files_.reset();
    retire(withdraw_candidate());
    const auto current = running();
    const auto files = loader_.own_files(current->snapshot());
    FileVersions disk;
    for (const auto& [file, version] : files) {
        disk[file] = read_file_version(file, forced ? FileVersions{} : files);
    }
    const bool blame_is_known = std::exchange(blame_is_known_, false) && !forced;
    if (!forced && manifest_of(disk) == manifest_of(files)) {
        fell_back_ = false;
        report_(Refused{});
        return;
    }
    for (const auto& blame : blamed_) {
        if (!blame.stands(disk)) continue;
        if (!blame_is_known) refuse(blame.explanation(), Snapshot(), "keeping");
        const std::scoped_lock lock(mutex_);
        for (const auto& [file, hash] : blame.files) failed_files_[file] = stamp_of(file);
        return;
    }
    const auto candidate = load_candidate(disk, *current);
    report_(Trying{});
    if (!candidate) return;
    propose(candidate);
    loader_.save(candidate->snapshot());
}

std::shared_ptr<Pipeline> Versions::load_candidate(const FileVersions& disk,
                                                   const Pipeline& running) {
    const auto snapshot = loader_.snapshot_of_disk(disk);
    snapshot->settings = running.snapshot().settings;
    std::shared_ptr<Pipeline> candidate;
    std::string failure;
    try {
        const HangDetector::Task task(
            hangs_,
            [&](double timeouts) {
                return timeouts > import_allowance || (timeouts > 1 && changed_since(disk));
            },
            [] { return "loading the new version"; }, false);
        candidate = loader_.load(snapshot, &running);
    } catch (const std::exception& error) {
        failure = error.what();
    }
    {
        const std::scoped_lock lock(mutex_);
        failed_files_ = stamps_of(loader_.own_files(*snapshot));
    }
    watch_files();
    if (watch_ && watcher_.disturbed(candidate ? 0ms : wait_before_refusing)) return nullptr;
    if (!candidate) refuse(failure, *snapshot, "keeping");
    return candidate;
}

void Versions::propose(const std::shared_ptr<Pipeline>& candidate) {
    const std::scoped_lock lock(mutex_);
    candidate_ = candidate;
    has_candidate_ = candidate != nullptr;
}

void Versions::retire(std::shared_ptr<Pipeline> pipeline) {
    const std::scoped_lock lock(mutex_);
    if (pipeline) retired_.push_back(std::move(pipeline));
}

std::shared_ptr<Pipeline> Versions::withdraw_candidate() {
    std::unique_lock lock(mutex_);
    trial_ended_.wait(lock, [&] { return !on_trial_; });
    has_candidate_ = false;
    return std::exchange(candidate_, nullptr);
}

bool Versions::free_retired() {
    std::vector<std::shared_ptr<Pipeline>> unused;
    std::unique_lock lock(mutex_);
    for (auto& pipeline : retired_) {
        if (pipeline.use_count() == 1) unused.push_back(std::move(pipeline));
    }
    std::erase(retired_, nullptr);
    lock.unlock();
    unused.clear();
    lock.lock();
    if (!retired_.empty()) return true;
    failed_version_lives_ = false;
    all_freed_.notify_all();
    return false;
}

void Versions::await_failed_version() {
    if (!failed_version_lives_) return;
    std::unique_lock lock(mutex_);
    all_freed_.wait_for(lock, 2s, [&] { return !failed_version_lives_; });
    failed_version_lives_ = false;
}

std::optional<InFlight> Versions::try_candidate(std::size_t lane, std::span<const Frame> frames) {
    if (!has_candidate_) return std::nullopt;
    const std::scoped_lock turn(turns_);
    std::unique_lock lock(mutex_);
    if (!candidate_ || better_frame_comes_soon(*candidate_, frames.front())) return std::nullopt;
    auto candidate = std::exchange(candidate_, nullptr);
    has_candidate_ = false;
    on_trial_ = true;
    const auto current = running_;
    lock.unlock();
    // Also when the device has faulted, so that the loading thread can still be stopped.
    const std::shared_ptr<void> ending(nullptr, [&](void* /*nothing*/) {
        const std::scoped_lock ending_lock(mutex_);
        on_trial_ = false;
        if (candidate) retired_.push_back(std::move(candidate));
        trial_ended_.notify_all();
        watcher_.wake();
    });

    report_(Trying{manifest_of(loader_.own_files(candidate->snapshot()))});
    auto [batch, failure] = run_trial(*candidate, *current, lane, frames, hangs_);
    if (failure) {
        report_(Trying{});
        refuse(*failure, candidate->snapshot(), "keeping");
        return std::nullopt;
    }
    if (current->version() != candidate->version()) {
        if (earlier_.size() == max_earlier_versions) earlier_.erase(earlier_.begin());
        earlier_.push_back(loader_.own_files(current->snapshot()));
    }
    log::info("reloaded: version {} runs now", short_name(*candidate));
    run_from_now(candidate, Running::Cause::reload);
    return InFlight{std::exchange(candidate, nullptr), lane, std::move(batch)};
}

bool Versions::can_leave(const Pipeline& failed) const {
    const std::scoped_lock lock(mutex_);
    return running_.get() != &failed || has_earlier_;
}

bool Versions::roll_back(const std::string& reason) {
    if (earlier_.empty()) {
        const std::scoped_lock lock(mutex_);
        has_earlier_ = false;
        return false;
    }
    const auto failed = running();
    {
        // So that going back does not itself look like a change.
        const std::scoped_lock lock(mutex_);
        failed_files_.merge(stamps_of(loader_.own_files(failed->snapshot())));
        for (const auto& [file, version] : earlier_.back())
            failed_files_.emplace(file, stamp_of(file));
    }
    const auto snapshot = loader_.snapshot_of(std::move(earlier_.back()));
    snapshot->settings = failed->snapshot().settings;
    earlier_.pop_back();
    try {
        std::shared_ptr<Pipeline> earlier = loader_.load(snapshot, failed.get());
        earlier->share_model_arrays(*failed);
        run_from_now(std::move(earlier), Running::Cause::rollback);
    } catch (const InputError& error) {
        log::warning("the version before cannot be loaded: {}", std::string_view(error.what()));
        return roll_back(reason);
    }
    refuse(reason, failed->snapshot(), "back to");
    return true;
}

void Versions::run_from_now(std::shared_ptr<Pipeline> next, Running::Cause cause) {
    if (const auto current = running()) next->take_state(*current);
    report_(Running{cause, device_label(next->context().device().info()), next->version(),
                    manifest_of(loader_.own_files(next->snapshot())), next->stage_files()});
    const std::scoped_lock lock(mutex_);
    if (running_) retired_.push_back(std::move(running_));
    running_ = std::move(next);
    has_earlier_ = !earlier_.empty();
    if (cause != Running::Cause::start) fell_back_ = cause == Running::Cause::rollback;
    if (cause == Running::Cause::reload) failed_files_.clear();
    if (cause == Running::Cause::rollback) failed_version_lives_ = true;
    watcher_.wake();
}

void Versions::refuse(const std::string& message, const Snapshot& snapshot,
                      std::string_view outcome) {
    const auto refused = locate_refusal(message, snapshot.files());
    log::error("{} version {}: {}", outcome, short_name(*running()), refused.message);
    report_(refused);
}

} // namespace kernhost
