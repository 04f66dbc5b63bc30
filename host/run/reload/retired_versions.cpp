#include "run/reload/retired_versions.hpp"

namespace kernhost {

void RetiredVersions::add(std::shared_ptr<Pipeline> pipeline, bool has_failed) {
    const std::scoped_lock lock(mutex_);
    if (pipeline) pipelines_.push_back(std::move(pipeline));
    if (has_failed) holds_failed_ = true;
}

bool RetiredVersions::free_unused() {
    std::vector<std::shared_ptr<Pipeline>> unused;
    std::unique_lock lock(mutex_);
    for (auto& pipeline : pipelines_) {
        if (pipeline.use_count() == 1) unused.push_back(std::move(pipeline));
    }
    std::erase(pipelines_, nullptr);
    lock.unlock();
    unused.clear();
    lock.lock();
    if (!pipelines_.empty()) return true;
    holds_failed_ = false;
    all_freed_.notify_all();
    return false;
}

void RetiredVersions::await_failed() {
    if (!holds_failed_) return;
    std::unique_lock lock(mutex_);
    all_freed_.wait_for(lock, std::chrono::seconds(2), [&] { return !holds_failed_; });
    holds_failed_ = false;
}

} // namespace kernhost
