#pragma once

#include "device/cpu/block_runner.hpp"

#include <condition_variable>
#include <mutex>
#include <thread>

namespace kernhost::cpu {

/// Spreads the blocks of launches over all cores. Several threads may launch at once.
class WorkerPool : Immovable {
public:
    WorkerPool();
    ~WorkerPool();

    /// The caller runs blocks too, and returns when all have finished. Throws the first failure.
    void run(const kernhost_abi::KernelEntry& kernel, const Launch& launch);

private:
    class Job;

    void offer(Job& job);
    void withdraw(Job& job);
    void serve();
    std::unique_ptr<BlockRunner> take_runner();

    unsigned cores_;
    std::mutex mutex_;
    std::condition_variable has_jobs_;
    std::condition_variable worker_left_;
    std::vector<Job*> jobs_;
    /// For calling threads, which come and go.
    std::vector<std::unique_ptr<BlockRunner>> idle_runners_;
    std::vector<std::thread> workers_;
    bool closing_ = false;
};

} // namespace kernhost::cpu
