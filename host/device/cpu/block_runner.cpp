#include "device/cpu/block_runner.hpp"

#include "core/error.hpp"
#include "device/cpu/cpu_module.hpp"

#include <algorithm>
#include <bit>
#include <utility>

// Fibers are abandoned, never unwound: nothing that runs on one may throw or need a destructor.

namespace kernhost::cpu {
namespace {

using kernhost_abi::BarrierCount;
using kernhost_abi::Index;
using kernhost_abi::Site;
using kernhost_abi::WarpRequest;

Index index_in(Index size, std::uint64_t position) {
    return {.x = static_cast<unsigned>(position % size.x),
            .y = static_cast<unsigned>(position / size.x % size.y),
            .z = static_cast<unsigned>(position / size.x / size.y)};
}

void advance(Index& index, Index size) {
    if (++index.x < size.x) return;
    index.x = 0;
    if (++index.y < size.y) return;
    index.y = 0;
    ++index.z;
}

/// The lanes of `warp` that hold a thread numbered below `thread`.
Lanes lanes_below(unsigned thread, unsigned warp) {
    const unsigned first = warp * kernhost_abi::warp_size;
    const unsigned count = std::min(thread - std::min(thread, first), kernhost_abi::warp_size);
    return static_cast<Lanes>((std::uint64_t{1} << count) - 1);
}

unsigned lowest(std::uint32_t bits) { return static_cast<unsigned>(std::countr_zero(bits)); }

std::string text_of(Index index) { return formatted("({}, {}, {})", index.x, index.y, index.z); }

} // namespace

const kernhost_abi::Checks BlockRunner::debug_checks = {
    .access =
        [](Block* block, unsigned thread, const kernhost_abi::MemoryAccess* access) {
            auto& self = *static_cast<BlockRunner*>(block);
            if (!self.checker_.allows(*access, self.stacks_->stack_of(access->frame)))
                self.stop({.thread = thread});
        },
    .bad_index =
        [](Block* block, unsigned thread, long long index, const char* array_type,
           const void* frame) {
            auto& self = *static_cast<BlockRunner*>(block);
            self.checker_.refuse(formatted("out-of-bounds index {} in an array of type {}", index,
                                           std::string_view(array_type)),
                                 frame, self.stacks_->stack_of(frame));
            self.stop({.thread = thread});
        },
    .allocate = allocate_for_kernel,
    .release =
        [](Block* block, unsigned thread, void* memory, const void* frame) {
            auto& self = *static_cast<BlockRunner*>(block);
            self.checker_.forget_allocations();
            if (release_for_kernel(memory)) return;
            self.checker_.refuse(
                "this memory is not from a kernel's malloc, or has been freed already", frame,
                self.stacks_->stack_of(frame));
            self.stop({.thread = thread});
        },
};

BlockRunner::BlockRunner() : Block{} {
    checks = &debug_checks;
    barrier = [](Block* self, unsigned thread, bool predicate) {
        return static_cast<BlockRunner*>(self)->wait_at_barrier(thread, predicate);
    };
    exchange = [](Block* self, unsigned thread, const WarpRequest* request) -> unsigned long long {
        return static_cast<BlockRunner*>(self)->wait_in_warp(thread, *request);
    };
    fail = [](Block* self, unsigned thread, const char* cause, Site site) {
        static_cast<BlockRunner*>(self)->stop({.thread = thread, .cause = cause, .site = site});
    };
}

void BlockRunner::run(const kernhost_abi::KernelEntry& kernel, const Launch& launch,
                      std::uint64_t first, std::uint64_t end) {
    const auto threads = static_cast<unsigned>(launch.block.count());
    if (!stacks_ || stacks_->count() < threads) stacks_.emplace(std::bit_ceil(threads));
    kernel_ = &kernel;
    arguments = reinterpret_cast<const unsigned char*>(launch.arguments.data());
    grid_size = {.x = launch.grid.x, .y = launch.grid.y, .z = launch.grid.z};
    block_size = {.x = launch.block.x, .y = launch.block.y, .z = launch.block.z};
    block_index = index_in(grid_size, first);
    failure_.reset();
    if (const auto* module = static_cast<const CpuKernel&>(*launch.kernel).checked_module()) {
        checker_.begin(*module, launch,
                       {reinterpret_cast<DevicePtr>(static_cast<Block*>(this)), sizeof(Block)});
    }

    for (std::uint64_t block = first; block < end; ++block) {
        scheduled = false;
        current_ = 0;
        stacks_used_ = 0;
        kernhost_switch_fiber(&caller_, new_fiber());
        if (failure_) {
            const auto where =
                formatted("kernel '{}', block {}, thread {}", kernel.symbol, text_of(block_index),
                          text_of(index_in(block_size, failure_->thread)));
            if (failure_->cause == nullptr) throw Error("{}", checker_.report(where));
            throw Error("{}:{}: {} ({})", failure_->site.file, failure_->site.line, failure_->cause,
                        where);
        }
        advance(block_index, grid_size);
    }
}

BarrierCount BlockRunner::wait_at_barrier(unsigned thread, bool predicate) {
    if (!scheduled) begin_scheduling(thread);
    ++arriving_.threads;
    arriving_.votes += predicate ? 1 : 0;
    release_barrier_if_full();
    suspend();
    // The next barrier cannot fill, and overwrite this, before this thread reaches it or exits.
    return released_;
}

std::uint64_t BlockRunner::wait_in_warp(unsigned thread, const WarpRequest& request) {
    if (!scheduled) begin_scheduling(thread);
    const unsigned warp = thread / warp_size;
    const unsigned lane = thread % warp_size;
    if (((request.mask >> lane) & 1) == 0) {
        stop({.thread = thread,
              .cause = "the mask of a warp operation must include the calling lane",
              .site = request.site});
    }
    make_ready(warp, warps_[warp].arrive(lane, request));
    suspend();
    return warps_[warp].result(lane);
}

void BlockRunner::stop(const Failure& failure) {
    failure_ = failure;
    // After a wait, a checked module may not yet have stored the thread's own index again.
    if (failure.cause == nullptr && scheduled) failure_->thread = current_;
    leave_for(caller_);
}

FiberContext BlockRunner::new_fiber() {
    return stacks_->start(
        stacks_used_++, [](void* self) { static_cast<BlockRunner*>(self)->run_fiber(); }, this);
}

void BlockRunner::run_fiber() {
    for (;;) {
        first_thread = current_ == 0 ? Index{} : index_in(block_size, current_);
        kernel_->run(this);
        if (!scheduled || --live_threads_ == 0) leave_for(caller_);

        const unsigned warp = current_ / warp_size;
        make_ready(warp, warps_[warp].exit(current_ % warp_size));
        release_barrier_if_full();
        choose_next();
        // A thread that has not started yet takes over this stack.
        if (contexts_[current_] != nullptr) leave_for(contexts_[current_]);
    }
}

void BlockRunner::begin_scheduling(unsigned thread) {
    const unsigned threads = block_size.x * block_size.y * block_size.z;
    scheduled = true;
    current_ = thread;
    live_threads_ = threads - thread; // The loop has run those before it to their end.
    warp_count_ = (threads + warp_size - 1) / warp_size;
    arriving_ = {};
    ready_warps_ = 0;
    std::fill_n(contexts_.begin(), threads, nullptr);
    for (unsigned warp = 0; warp < warp_count_; ++warp) {
        const Lanes present = lanes_below(threads, warp);
        warps_[warp].reset(present & ~lanes_below(thread, warp));
        ready_[warp] = 0;
        make_ready(warp, present & ~lanes_below(thread + 1, warp));
    }
}

void BlockRunner::make_ready(unsigned warp, Lanes lanes) {
    if (lanes == 0) return;
    ready_[warp] |= lanes;
    ready_warps_ |= 1U << warp;
}

void BlockRunner::release_barrier_if_full() {
    if (arriving_.threads != live_threads_) return;
    released_ = std::exchange(arriving_, {});
    for (unsigned warp = 0; warp < warp_count_; ++warp) make_ready(warp, warps_[warp].live());
}

void BlockRunner::resolve_stall() {
    for (unsigned warp = 0; warp < warp_count_; ++warp) make_ready(warp, warps_[warp].converge());
    if (ready_warps_ != 0) return;

    // Were every thread at __syncthreads(), it would have opened: so some lane waits in its warp.
    unsigned warp = 0;
    while (warps_[warp].waiting() == 0) ++warp;
    const unsigned lane = lowest(warps_[warp].waiting());
    stop({.thread = (warp * warp_size) + lane,
          .cause = "deadlock: the mask of this warp operation names lanes that wait elsewhere, "
                   "at __syncthreads() or in another warp operation",
          .site = warps_[warp].request(lane).site});
}

// Lowest first, which keeps one warp's stacks in the cache and makes the order repeatable.
void BlockRunner::choose_next() {
    if (ready_warps_ == 0) resolve_stall();
    const unsigned warp = lowest(ready_warps_);
    Lanes& lanes = ready_[warp];
    current_ = (warp * warp_size) + lowest(lanes);
    lanes &= lanes - 1;
    if (lanes == 0) ready_warps_ &= ready_warps_ - 1;
}

void BlockRunner::suspend() {
    const unsigned self = current_;
    choose_next();
    if (current_ == self) return;
    FiberContext next = contexts_[current_];
    kernhost_switch_fiber(&contexts_[self], next != nullptr ? next : new_fiber());
}

void BlockRunner::leave_for(FiberContext context) {
    kernhost_switch_fiber(&abandoned_, context);
    __builtin_unreachable();
}

} // namespace kernhost::cpu
