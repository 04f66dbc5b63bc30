#include "device/cpu/worker_pool.hpp"

#include "device/cpu/cpu_properties.hpp"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <system_error>

namespace kernhost::cpu {
namespace {

// Waking the workers takes as long as a few thousand light threads. A smaller launch stays with its
// caller unless it turns out to be slow.
constexpr std::uint64_t threads_worth_sharing = 2048;
constexpr std::chrono::microseconds time_worth_sharing{100};
// Enough to even out blocks of unequal cost.
constexpr std::uint64_t chunks_per_core = 16;

} // namespace

/// A launch whose blocks are handed out in rising order, as a GPU starts them.
class WorkerPool::Job : Immovable {
public:
    Job(const kernhost_abi::KernelEntry& kernel, const Launch& launch, unsigned cores)
        : kernel_(&kernel), launch_(&launch), blocks_(launch.grid.count()),
          chunk_(std::max<std::uint64_t>(1, blocks_ / (cores * chunks_per_core))) {}

    [[nodiscard]] bool has_blocks() const { return next_ < blocks_; }

    void run_chunk(BlockRunner& runner) noexcept {
        const std::uint64_t first = next_.fetch_add(chunk_);
        if (first >= blocks_) return;
        try {
            runner.run(*kernel_, *launch_, first, std::min(first + chunk_, blocks_));
        } catch (...) {
            next_ = blocks_;
            if (!failed_.exchange(true)) failure_ = std::current_exception();
        }
    }

    void throw_if_failed() const {
        if (failure_) std::rethrow_exception(failure_);
    }

    /// The workers that are inside it, under the pool's mutex.
    unsigned workers = 0;

private:
    const kernhost_abi::KernelEntry* kernel_;
    const Launch* launch_;
    std::uint64_t blocks_;
    std::uint64_t chunk_;
    std::atomic<std::uint64_t> next_ = 0;
    std::atomic<bool> failed_ = false;
    std::exception_ptr failure_;
};

WorkerPool::WorkerPool() : cores_(usable_cores()) {}

WorkerPool::~WorkerPool() {
    {
        const std::scoped_lock lock(mutex_);
        closing_ = true;
    }
    has_jobs_.notify_all();
    for (auto& worker : workers_) worker.join();
}

void WorkerPool::run(const kernhost_abi::KernelEntry& kernel, const Launch& launch) {
    using Clock = std::chrono::steady_clock;
    Job job(kernel, launch, cores_);
    auto runner = take_runner();

    if (launch.grid.count() == 1 ||
        launch.grid.count() * launch.block.count() < threads_worth_sharing) {
        const auto deadline = Clock::now() + time_worth_sharing;
        job.run_chunk(*runner);
        while (job.has_blocks() && Clock::now() < deadline) job.run_chunk(*runner);
    }
    if (job.has_blocks()) {
        offer(job);
        while (job.has_blocks()) job.run_chunk(*runner);
        withdraw(job);
    }

    const std::scoped_lock lock(mutex_);
    idle_runners_.push_back(std::move(runner));
    job.throw_if_failed();
}

void WorkerPool::offer(Job& job) {
    {
        const std::scoped_lock lock(mutex_);
        try {
            while (workers_.size() + 1 < cores_) workers_.emplace_back([this] { serve(); });
        } catch (const std::system_error&) {
            // At the process's limit of threads, those that did start do the work.
        }
        jobs_.push_back(&job);
    }
    has_jobs_.notify_all();
}

void WorkerPool::withdraw(Job& job) {
    std::unique_lock lock(mutex_);
    std::erase(jobs_, &job);
    worker_left_.wait(lock, [&] { return job.workers == 0; });
}

void WorkerPool::serve() {
    BlockRunner runner;
    std::unique_lock lock(mutex_);
    for (;;) {
        has_jobs_.wait(lock, [&] { return closing_ || !jobs_.empty(); });
        if (closing_) return;
        Job& job = *jobs_.front();
        ++job.workers;
        lock.unlock();
        while (job.has_blocks()) job.run_chunk(runner);
        lock.lock();
        std::erase(jobs_, &job);
        if (--job.workers == 0) worker_left_.notify_all();
    }
}

std::unique_ptr<BlockRunner> WorkerPool::take_runner() {
    const std::scoped_lock lock(mutex_);
    if (idle_runners_.empty()) return std::make_unique<BlockRunner>();
    auto runner = std::move(idle_runners_.back());
    idle_runners_.pop_back();
    return runner;
}

} // namespace kernhost::cpu
