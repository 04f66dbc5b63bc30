#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <variant>
#include <vector>

namespace kernhost {

class Kernel;

/// An address that kernels can use. On the cpu device it is a host address.
using DevicePtr = std::uintptr_t;

struct Dim3 {
    unsigned x = 1;
    unsigned y = 1;
    unsigned z = 1;

    [[nodiscard]] std::uint64_t count() const { return std::uint64_t{x} * y * z; }
};

struct Launch {
    std::shared_ptr<const Kernel> kernel;
    Dim3 grid;
    Dim3 block;
    unsigned shared_bytes = 0;
    /// The parameters in order, each at the next multiple of its own alignment.
    std::vector<std::byte> arguments;
    /// The kernel itself waits for the launches that it follows, so a graph need not.
    bool starts_early = false;
    /// In a graph, it needs only the commands that are this many places before it, so others may
    /// run beside it. Empty means all that came before it. Streams run everything in order.
    std::vector<unsigned> follows;
};

/// Copies `rows` rows between any two of device and host memory. Pitches matter when rows > 1.
struct Copy {
    DevicePtr destination = 0;
    DevicePtr source = 0;
    std::size_t row_bytes = 0;
    std::size_t rows = 1;
    std::size_t destination_pitch = 0;
    std::size_t source_pitch = 0;
};

/// Sets `rows` rows of `bytes` each. The pitch matters when rows > 1.
struct Fill {
    DevicePtr destination = 0;
    std::size_t bytes = 0;
    std::uint32_t value = 0;
    /// 1, 2 or 4. The destination, `bytes` and the pitch are multiples of it.
    unsigned value_bytes = 1;
    std::size_t rows = 1;
    std::size_t pitch = 0;
};

/// One piece of device work as plain data, so that it can be run now or recorded for later.
using Command = std::variant<Launch, Copy, Fill>;

} // namespace kernhost
