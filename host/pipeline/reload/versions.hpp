#pragma once

#include "core/hang_detector.hpp"
#include "pipeline/reload/file_watcher.hpp"
#include "pipeline/reload/version_loader.hpp"
#include "pipeline/turns.hpp"

#include <condition_variable>
#include <thread>

namespace kernhost {

struct ReloadOptions {
    bool watch = false;
    /// Good versions, oldest first. If there are any, the last runs, rather than the disk's.
    std::vector<Manifest> history;
    std::vector<Blame> blamed;
    /// The last of `history` runs in place of a version that failed.
    bool fell_back = false;
};

/// A batch whose work is queued, on its way to be finished.
struct InFlight {
    /// First, so that it outlives the batch on its lane.
    std::shared_ptr<Pipeline> pipeline;
    std::size_t lane = 0;
    std::unique_ptr<Batch> batch;
};

/// The running version of a pipeline, the one that waits to follow it, and those to go back to.
/// A thread of its own loads new versions and frees old ones, off the frames' path.
class Versions : Immovable {
public:
    /// Loads the first. Throws InputError.
    Versions(VersionLoader loader, const ReloadOptions& options, HangDetector& hangs,
             ReportEvent report);
    ~Versions();

    [[nodiscard]] std::shared_ptr<Pipeline> running() const;
    /// Begins to watch, and to answer `request_reload`.
    void start();
    /// From any thread: loads the files again even if they seem unchanged.
    void request_reload();

    /// Whoever runs a version's scripts or changes the running version holds this meanwhile.
    [[nodiscard]] Turns& turns() { return turns_; }
    /// For whoever has the turn: the version that the next frame will try.
    [[nodiscard]] std::shared_ptr<Pipeline> newest() const;

    // These two load on the calling thread, which must not have the turn. They throw InputError,
    // and then nothing has changed.

    /// Loads the files as they are now. The next frame tries them.
    void reload_now();
    /// Loads the same files again, with these "STAGE.PARAM=VALUE" too. There is no trial, and no
    /// rollback undoes the settings: they are the application's, not a version's.
    void load_again(std::span<const std::string> settings);

    /// From any thread: whether `failed` has been replaced already, or a rollback can replace it.
    [[nodiscard]] bool can_leave(const Pipeline& failed) const;

    /// From any thread: whether the running version stands in for a later one that failed.
    [[nodiscard]] bool fell_back() const { return fell_back_; }

    // These three are for the thread that submits frames.

    /// If a version is waiting, tries it on `frames`, or on the first of them, on that idle lane.
    /// If it passes, it runs from now on, and the trial's batch is those frames' result. Throws
    /// only when the device has faulted.
    std::optional<InFlight> try_candidate(std::size_t lane, std::span<const Frame> frames);
    /// Goes back one version because of `reason`. False if there is none to go back to.
    bool roll_back(const std::string& reason);
    /// After a rollback, waits a while for the failed version to be freed: it may have failed by
    /// taking all the memory. The caller must have neither the turn nor that version.
    void await_failed_version();

private:
    void work(const std::stop_token& stop);
    void watch_files();
    void attempt(bool forced);
    std::shared_ptr<Pipeline> load_candidate(const FileVersions& disk, const Pipeline& running);
    void propose(const std::shared_ptr<Pipeline>& candidate);
    std::shared_ptr<Pipeline> withdraw_candidate();
    void retire(std::shared_ptr<Pipeline> pipeline);
    bool free_retired();

    void run_from_now(std::shared_ptr<Pipeline> next, Running::Cause cause);
    void refuse(const std::string& message, const Snapshot& snapshot, std::string_view outcome);

    VersionLoader loader_;
    bool watch_;
    std::vector<Blame> blamed_;
    HangDetector& hangs_;
    ReportEvent report_;
    FileWatcher watcher_;
    /// The files of the versions before the running one, oldest first.
    std::vector<FileVersions> earlier_;

    Turns turns_;

    /// Held while a version loads, but for a rollback. It is taken before the turn.
    std::mutex loading_;
    /// What `reload_now` last read, which the watcher need not load a second time.
    std::optional<Manifest> reloaded_files_;

    mutable std::mutex mutex_;
    std::condition_variable trial_ended_;
    std::condition_variable all_freed_;
    std::shared_ptr<Pipeline> running_;
    std::shared_ptr<Pipeline> candidate_;
    bool on_trial_ = false;
    bool has_earlier_ = false;
    /// Frames may still be on their way through these.
    std::vector<std::shared_ptr<Pipeline>> retired_;
    /// Those of the last version that failed, since mending one of them is a change too.
    std::map<fs::path, FileStamp> failed_files_;

    std::atomic<bool> has_candidate_ = false;
    std::atomic<bool> fell_back_;
    std::atomic<bool> forced_ = false;
    std::atomic<bool> failed_version_lives_ = false;
    /// The supervisor has already said why the disk's version is not the one that starts.
    bool blame_is_known_ = true;
    std::jthread thread_;
};

} // namespace kernhost
