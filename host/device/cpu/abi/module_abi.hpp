#pragma once

// What the cpu device and its modules agree on. Both compile this file, so it is C++14 and includes
// nothing. Any change to it needs a new number in the name of the entry point.

namespace kernhost_abi {

/// The module's one export, a function that returns its `const KernelEntry*` table.
constexpr const char* entry_point = "kernhost_cpu_kernels_2";

/// The compute capability that the device reports, as in sm_61.
constexpr int architecture = 61;
constexpr unsigned warp_size = 32;
constexpr unsigned max_block_threads = 1024;
constexpr unsigned max_shared_bytes = 48 * 1024;
constexpr unsigned max_local_bytes = 512 * 1024;

/// The file that generated code claims to be in, followed by the kernel that it is about.
constexpr const char* generated_file_prefix = "<kernel> ";

/// The debug mode aligns shared variables to this, which leaves a gap after each.
constexpr unsigned shared_spacing = 64 * 1024;
/// What its line tables give as the working folder, so that they do not depend on the real one.
constexpr const char* compilation_folder = "/proc/self/cwd";

struct Index {
    unsigned x;
    unsigned y;
    unsigned z;
};

/// A place in the user's source.
struct Site {
    const char* file;
    unsigned line;
};

enum class WarpOperation : unsigned char { barrier, shuffle, ballot, match, active_mask };

struct WarpRequest {
    WarpOperation operation;
    unsigned mask;
    unsigned long long value;
    /// The lane that a shuffle reads.
    unsigned source_lane;
    Site site;
};

/// How many threads reached a barrier, and how many of them with a true predicate.
struct BarrierCount {
    unsigned threads;
    unsigned votes;
};

struct MemoryAccess {
    const void* address;
    unsigned long bytes;
    bool writes;
    /// The frame pointer of the function that asks.
    const void* frame;
    /// The worker's copy of the module's variable `__kernhost::anchor`.
    const void* anchor;
};

struct Block;

/// For a module that is compiled in the debug mode. A call that finds a mistake never returns.
struct Checks {
    void (*access)(Block* block, unsigned thread, const MemoryAccess* access);
    void (*bad_index)(Block* block, unsigned thread, long long index, const char* array_type,
                      const void* frame);
    void* (*allocate)(unsigned long bytes);
    void (*release)(Block* block, unsigned thread, void* memory, const void* frame);
};

/// The block that one worker is running. Its calls return when the thread may go on.
struct Block {
    Index grid_size;
    Index block_size;
    Index block_index;
    /// The thread that KernelEntry::run starts with.
    Index first_thread;
    /// Set once a thread has waited: from then on the device starts each thread itself.
    bool scheduled;
    const unsigned char* arguments;

    BarrierCount (*barrier)(Block* block, unsigned thread, bool predicate);
    unsigned long long (*exchange)(Block* block, unsigned thread, const WarpRequest* request);
    /// Ends the launch with an error, and never returns.
    void (*fail)(Block* block, unsigned thread, const char* cause, Site site);
    const Checks* checks;
};

/// The table ends with a null symbol.
struct KernelEntry {
    const char* symbol;
    /// Runs threads from `first_thread` on, until the block ends or becomes `scheduled`.
    void (*run)(Block* block);
    unsigned argument_bytes;
    unsigned max_threads;
};

} // namespace kernhost_abi
