#pragma once

#include "device/cpu/access_checker.hpp"
#include "device/cpu/fiber.hpp"
#include "device/cpu/warp.hpp"

#include <optional>

namespace kernhost::cpu {

/// Runs blocks, one after another, on the calling thread.
///
/// A block starts as a plain loop over its threads. When one of them waits for others, it keeps the
/// loop's stack, and the remaining threads become fibers that take turns.
class BlockRunner : kernhost_abi::Block, Immovable {
public:
    BlockRunner();

    /// Runs the launch's blocks from `first` up to `end`, counted with x fastest. Throws Error.
    void run(const kernhost_abi::KernelEntry& kernel, const Launch& launch, std::uint64_t first,
             std::uint64_t end);

private:
    static constexpr unsigned warp_size = kernhost_abi::warp_size;
    static constexpr unsigned max_threads = kernhost_abi::max_block_threads;
    static constexpr unsigned max_warps = max_threads / warp_size;

    struct Failure {
        unsigned thread;
        /// Null when it is the checker that knows the cause and the site.
        const char* cause;
        kernhost_abi::Site site;
    };

    kernhost_abi::BarrierCount wait_at_barrier(unsigned thread, bool predicate);
    std::uint64_t wait_in_warp(unsigned thread, const kernhost_abi::WarpRequest& request);
    [[noreturn]] void stop(const Failure& failure);

    static const kernhost_abi::Checks debug_checks;

    FiberContext new_fiber();
    [[noreturn]] void run_fiber();
    void begin_scheduling(unsigned thread);
    void make_ready(unsigned warp, Lanes lanes);
    void release_barrier_if_full();
    void resolve_stall();
    void choose_next();
    void suspend();
    [[noreturn]] void leave_for(FiberContext context);

    const kernhost_abi::KernelEntry* kernel_ = nullptr;
    std::optional<FiberStacks> stacks_;
    unsigned stacks_used_ = 0;
    FiberContext caller_ = nullptr;
    FiberContext abandoned_ = nullptr;
    std::optional<Failure> failure_;
    AccessChecker checker_;

    unsigned current_ = 0;
    unsigned live_threads_ = 0;
    unsigned warp_count_ = 0;
    std::uint32_t ready_warps_ = 0;
    std::array<Lanes, max_warps> ready_{};
    std::array<Warp, max_warps> warps_{};
    /// Null for a thread that has not started.
    std::array<FiberContext, max_threads> contexts_{};

    kernhost_abi::BarrierCount arriving_{};
    kernhost_abi::BarrierCount released_{};
};

} // namespace kernhost::cpu
