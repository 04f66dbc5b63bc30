#pragma once

#include "core/immovable.hpp"
#include "device/command.hpp"

#include <atomic>

namespace kernhost::cpu {

class WorkerPool;

/// Carries commands out on the spot, from any thread, and in a forked child too.
class Executor : Immovable {
public:
    Executor() = default;
    ~Executor();

    void run(const Command& command);

private:
    struct ProcessPool;

    WorkerPool& pool();

    std::atomic<ProcessPool*> pool_ = nullptr;
};

} // namespace kernhost::cpu
