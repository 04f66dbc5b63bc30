#include "device/cpu/executor.hpp"

#include "device/cpu/cpu_module.hpp"
#include "device/cpu/worker_pool.hpp"

#include <algorithm>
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

void fill_rows(const Fill& fill) {
    if (fill.bytes == 0) return;
    for (std::size_t row = 0; row < fill.rows; ++row) {
        void* start = pointer_to(fill.destination + (row * fill.pitch));
        const auto with = [&]<class Value>(Value value) {
            std::fill_n(static_cast<Value*>(start), fill.bytes / sizeof(Value), value);
        };
        if (fill.value_bytes == 1) with(static_cast<std::uint8_t>(fill.value));
        if (fill.value_bytes == 2) with(static_cast<std::uint16_t>(fill.value));
        if (fill.value_bytes == 4) with(fill.value);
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
    } else {
        fill_rows(std::get<Fill>(command));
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
