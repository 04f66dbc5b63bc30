#include "device/cpu/executor.hpp"

#include "device/cpu/cpu_module.hpp"
#include "device/cpu/worker_pool.hpp"

#include <cstring>
#include <unistd.h>

namespace kernhost::cpu {
namespace {

void* pointer_to(DevicePtr address) { return reinterpret_cast<void*>(address); }

void copy_rows(const Copy& copy) {
    if (copy.row_bytes == 0) return;
    for (std::size_t row = 0; row < copy.rows; ++row) {
        std::memmove(pointer_to(copy.destination + (row * copy.destination_pitch)),
                     pointer_to(copy.source + (row * copy.source_pitch)), copy.row_bytes);
    }
}

} // namespace

/// A forked child has a copy of the pool with no threads behind it, and perhaps with its mutex
/// held. That copy can be neither used nor destroyed, so it is left alone.
struct Executor::ProcessPool {
    pid_t process = getpid();
    WorkerPool workers;
};

Executor::~Executor() {
    const ProcessPool* current = pool_;
    if (current != nullptr && current->process == getpid()) delete current;
}

void Executor::run(const Command& command) {
    if (const auto* launch = std::get_if<Launch>(&command)) {
        pool().run(checked_kernel(*launch), *launch);
    } else if (const auto* copy = std::get_if<Copy>(&command)) {
        copy_rows(*copy);
    } else if (const auto& fill = std::get<Fill>(command); fill.bytes != 0) {
        std::memset(pointer_to(fill.destination), fill.value, fill.bytes);
    }
}

WorkerPool& Executor::pool() {
    ProcessPool* current = pool_;
    if (current != nullptr && current->process == getpid()) return current->workers;
    auto fresh = std::make_unique<ProcessPool>();
    if (pool_.compare_exchange_strong(current, fresh.get())) current = fresh.release();
    return current->workers;
}

} // namespace kernhost::cpu
