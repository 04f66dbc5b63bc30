#pragma once

#include "execution/pipeline.hpp"

#include <condition_variable>

namespace kernhost {

/// Versions that take no more frames. Freeing one is slow, so it is left to the reloader's thread,
/// once the version's last batch has finished. Any thread may use this.
class RetiredVersions : Immovable {
public:
    /// Does nothing for null. With `has_failed`, `await_failed` waits until it is freed.
    void add(std::shared_ptr<Pipeline> pipeline, bool has_failed = false);
    /// Frees those that nothing else holds. Returns whether any are left.
    bool free_unused();
    /// Waits up to two seconds for a failed version to be freed, since it may have failed by taking
    /// all the memory. The caller must not hold that version.
    void await_failed();

private:
    std::mutex mutex_;
    std::condition_variable all_freed_;
    std::vector<std::shared_ptr<Pipeline>> pipelines_;
    std::atomic<bool> holds_failed_ = false;
};

} // namespace kernhost
