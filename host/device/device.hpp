#pragma once

#include "core/immovable.hpp"
#include "device/command.hpp"

#include <optional>
#include <span>
#include <string>
#include <string_view>

// The seam between the host and its two devices. Every object keeps alive what it depends on, may
// be used from any thread, and reports failure by throwing Error. Destructors never throw.

namespace kernhost {

class Event;
class Graph;

class Stream : Immovable {
public:
    virtual ~Stream() = default;

    /// The CUstream, for other libraries. 0 on the cpu device.
    [[nodiscard]] virtual std::uintptr_t handle() const = 0;
    virtual void submit(const Command& command) = 0;
    virtual void submit(Graph& graph) = 0;
    virtual void record(Event& event) = 0;
    /// Holds later work back until the event's latest recording has passed.
    virtual void wait(Event& event) = 0;
    /// Holds later work back until all that `other` has been given so far has finished.
    virtual void wait(Stream& other) = 0;
    virtual void synchronize() = 0;
    /// Whether all that it has been given has finished.
    [[nodiscard]] virtual bool idle() const = 0;
};

class Event : Immovable {
public:
    virtual ~Event() = default;

    virtual void synchronize() = 0;
    [[nodiscard]] virtual bool passed() const = 0;
    /// Both must be timed events that have passed.
    [[nodiscard]] virtual double milliseconds_since(const Event& start) const = 0;
};

/// A fixed list of commands, submitted as one. They run in order, but see Launch::follows.
class Graph : Immovable {
public:
    virtual ~Graph() = default;

    /// Gives the launch at `index` new arguments, from the next submission on.
    virtual void set_arguments(std::size_t index, std::span<const std::byte> arguments) = 0;
};

/// Where a parameter stands in Launch::arguments.
struct ParameterPlace {
    std::size_t offset = 0;
    std::size_t size = 0;
};

class Kernel : Immovable {
public:
    virtual ~Kernel() = default;

    [[nodiscard]] virtual unsigned max_threads_per_block() const = 0;
    /// `attribute` is a CUfunction_attribute.
    [[nodiscard]] virtual int attribute(int attribute) const = 0;
    virtual void set_attribute(int attribute, int value) const = 0;
    /// A hint; `preference` is a CUfunc_cache.
    virtual void prefer_cache(int preference) const = 0;
    /// Empty when the device cannot tell, as with a driver older than CUDA 12.4.
    [[nodiscard]] virtual std::optional<std::vector<ParameterPlace>> parameter_places() const = 0;
};

struct GlobalVariable {
    DevicePtr address = 0;
    std::size_t bytes = 0;
};

class Module : Immovable {
public:
    virtual ~Module() = default;

    /// `symbol` is the compiler's name for it (KernelSignature::symbol).
    virtual std::shared_ptr<const Kernel> kernel(const std::string& symbol) = 0;
    /// A `__device__` or `__constant__` variable at namespace scope.
    virtual std::optional<GlobalVariable> global(const std::string& name) = 0;
};

enum class DeviceKind : std::uint8_t { cpu, cuda };

/// Pinned memory is host memory that kernels and copies reach directly, at the same address.
/// Managed memory moves to whichever side touches it.
enum class MemoryKind : std::uint8_t { device, pinned, managed };

struct MemoryAmounts {
    std::size_t free = 0;
    std::size_t total = 0;
};

struct DeviceInfo {
    DeviceKind kind = DeviceKind::cpu;
    int ordinal = 0;
    std::string name;
    /// The compute capability as in sm_87.
    int architecture = 0;
    /// As in 12040 for CUDA 12.4; 0 on the cpu device.
    int driver_version = 0;
};

class Device : Immovable {
public:
    virtual ~Device() = default;

    [[nodiscard]] virtual const DeviceInfo& info() const = 0;

    /// Uninitialised, aligned to 256 bytes. Slow: everything else goes through MemoryPool.
    virtual std::shared_ptr<void> allocate(MemoryKind kind, std::size_t bytes) = 0;
    /// A non-blocking stream.
    virtual std::shared_ptr<Stream> make_stream() = 0;
    /// Another library's stream, which it must keep alive. 1 is CUDA's legacy default stream.
    virtual std::shared_ptr<Stream> borrow_stream(std::uintptr_t handle) = 0;
    virtual std::unique_ptr<Event> make_event() = 0;
    virtual std::unique_ptr<Graph> make_graph(std::span<const Command> commands) = 0;
    /// `image` is what the compiler made for this device: a cubin or PTX, or a shared object.
    virtual std::shared_ptr<Module> load_module(std::string_view image) = 0;
    /// Waits for every stream, other libraries' too.
    virtual void synchronize() = 0;
    /// Prepares the calling thread for another library that is about to call CUDA itself.
    virtual void bind_thread() = 0;

    /// `attribute` is a CUdevice_attribute. Empty if the driver does not know it.
    [[nodiscard]] virtual std::optional<int> attribute(int attribute) const = 0;
    [[nodiscard]] virtual MemoryAmounts memory_amounts() const = 0;

    /// Pins host memory while the result lives. That points to where kernels find the memory.
    virtual std::shared_ptr<void> pin(void* memory, std::size_t bytes) = 0;
    /// False for an address that is known not to be the device's.
    [[nodiscard]] virtual bool reaches(DevicePtr address) const = 0;
    virtual std::unique_ptr<Event> make_timed_event() = 0;
};

} // namespace kernhost
