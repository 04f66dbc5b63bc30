#include "compile/device_copies.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

namespace kernhost {
namespace {

constexpr const char* kernel_text = R"(
#include <kernhost/launch.cuh>

struct Axis { long long size, to_stride, from_stride; };
struct Walk { Axis axes[9]; long long count; int dimensions, unit; };

__global__ void copy_strided(char* to, const char* from, Walk walk) {
    const long long step = (long long)gridDim.x * blockDim.x;
    for (long long i = (long long)blockIdx.x * blockDim.x + threadIdx.x; i < walk.count; i += step) {
        char* target = to;
        const char* origin = from;
        long long rest = i;
        for (int axis = 0; axis < walk.dimensions; ++axis) {
            const long long index = rest % walk.axes[axis].size;
            rest /= walk.axes[axis].size;
            target += index * walk.axes[axis].to_stride;
            origin += index * walk.axes[axis].from_stride;
        }
        if (walk.unit == 16) *(uint4*)target = *(const uint4*)origin;
        else if (walk.unit == 4) *(unsigned*)target = *(const unsigned*)origin;
        else *target = *origin;
    }
}

// `repeats` arrays that follow each other in memory, as their counts and ranges do.
struct Span {
    char* to; const char* from; const int* row_count; const int* ranges;
    int rows, range_count, repeats; long long row_bytes;
};
struct Spans { Span at[16]; };

__device__ void copy_rows(const Span& span, int first, int rows) {
    char* to = span.to + first * span.row_bytes;
    const char* from = span.from + first * span.row_bytes;
    const long long bytes = rows * span.row_bytes;
    const size_t bits = (size_t)to | (size_t)from | (size_t)bytes;
    if (bits % 16 == 0) {
        for (long long i = threadIdx.x; i < bytes / 16; i += blockDim.x)
            ((uint4*)to)[i] = ((const uint4*)from)[i];
    } else if (bits % 4 == 0) {
        for (long long i = threadIdx.x; i < bytes / 4; i += blockDim.x)
            ((unsigned*)to)[i] = ((const unsigned*)from)[i];
    } else {
        for (long long i = threadIdx.x; i < bytes; i += blockDim.x) to[i] = from[i];
    }
}

__global__ void copy_spans(Spans spans) {
    kh::start_early();
    Span span = spans.at[blockIdx.x];
    if ((int)blockIdx.z >= span.repeats) return;
    const long long skipped = span.row_bytes * span.rows * blockIdx.z;
    span.to += skipped;
    span.from += skipped;
    if (span.row_count) span.row_count += blockIdx.z;
    if (span.ranges) span.ranges += 2LL * span.range_count * blockIdx.z;
    if (!span.ranges) {
        if (blockIdx.y == 0) copy_rows(span, 0, span.row_count ? min(*span.row_count, span.rows) : 1);
        return;
    }
    const int count = min(*span.row_count, span.range_count);
    for (int k = blockIdx.y; k < count; k += gridDim.y) {
        const int first = span.ranges[2 * k], rows = span.ranges[2 * k + 1];
        if (first >= 0 && rows <= span.rows - first) copy_rows(span, first, rows);
    }
}
)";

constexpr unsigned block_threads = 256;
constexpr std::int64_t max_blocks = 4096;
constexpr unsigned blocks_for_ranges = 32;

struct Axis {
    std::int64_t size = 1;
    std::int64_t to_stride = 1;
    std::int64_t from_stride = 1;
};

/// Innermost axis first; that one is a run of adjacent units.
struct Walk {
    std::array<Axis, max_dimensions + 1> axes;
    std::int64_t count = 0;
    int dimensions = 1;
    int unit = 1;
};

struct StridedArguments {
    DevicePtr to = 0;
    DevicePtr from = 0;
    Walk walk;
};

struct Span {
    DevicePtr to = 0;
    DevicePtr from = 0;
    DevicePtr row_count = 0;
    DevicePtr ranges = 0;
    int rows = 0;
    int range_count = 0;
    int repeats = 1;
    std::int64_t row_bytes = 0;

    bool operator==(const Span&) const = default;
};

Span span_for(const Transfer& transfer) {
    const auto& [destination, source, row_count, ranges] = transfer;
    const auto rows = row_count ? std::max<std::int64_t>(source.shape.front(), 1) : 1;
    return {.to = destination.address,
            .from = source.address,
            .row_count = row_count ? row_count->address : 0,
            .ranges = ranges ? ranges->address : 0,
            .rows = static_cast<int>(rows),
            .range_count = ranges ? static_cast<int>(ranges->shape.front()) : 0,
            .row_bytes = static_cast<std::int64_t>(source.bytes()) / rows};
}

/// What would extend the span: in a batch, the next frame's row of the same array.
Span continuation_of(Span span) {
    const DevicePtr repeats = std::exchange(span.repeats, 1);
    span.to += repeats * span.rows * span.row_bytes;
    span.from += repeats * span.rows * span.row_bytes;
    if (span.row_count != 0) span.row_count += repeats * sizeof(int);
    span.ranges += repeats * span.range_count * 2 * sizeof(int);
    return span;
}

void add_operands(std::vector<Operand>& operands, const Transfer& transfer) {
    const auto add = [&](const Array& array, Access access) {
        const auto is_same = [&](const Operand& known) {
            return known.buffer == array.buffer && known.access == access;
        };
        if (std::ranges::none_of(operands, is_same)) operands.push_back({array.buffer, access});
    };
    add(transfer.destination, Access::write);
    add(transfer.source, Access::read);
    if (transfer.row_count) add(*transfer.row_count, Access::read);
    if (transfer.ranges) add(*transfer.ranges, Access::read);
}

/// A walk over bytes, with the axes that are adjacent in both arrays merged.
Walk merged_axes(const Array& destination, const Array& source) {
    Walk walk{.count = static_cast<std::int64_t>(source.bytes())};
    walk.axes[0].size = static_cast<std::int64_t>(source.dtype.size);
    for (auto index = source.shape.size(); index-- > 0;) {
        const Axis axis{source.shape[index], destination.strides[index], source.strides[index]};
        auto& inner = walk.axes.at(walk.dimensions - 1);
        if (axis.size == 1) continue;
        if (axis.to_stride == inner.size * inner.to_stride &&
            axis.from_stride == inner.size * inner.from_stride) {
            inner.size *= axis.size;
        } else {
            walk.axes.at(walk.dimensions++) = axis;
        }
    }
    return walk;
}

void use_widest_unit(StridedArguments& arguments) {
    auto& walk = arguments.walk;
    auto bits = static_cast<std::int64_t>(arguments.to | arguments.from) | walk.axes[0].size;
    for (int axis = 1; axis < walk.dimensions; ++axis) {
        bits |= walk.axes.at(axis).to_stride | walk.axes.at(axis).from_stride;
    }
    if (bits % 4 == 0) walk.unit = bits % 16 == 0 ? 16 : 4;
    walk.axes[0] = {walk.axes[0].size / walk.unit, walk.unit, walk.unit};
    walk.count /= walk.unit;
}

std::optional<Copy> as_plain_copy(const StridedArguments& arguments) {
    constexpr std::int64_t max_pitch = std::int64_t{1} << 30;
    const auto& [to, from, walk] = arguments;
    const auto row_bytes = walk.axes[0].size;
    Copy copy{.destination = to, .source = from, .row_bytes = static_cast<std::size_t>(row_bytes)};
    if (walk.dimensions == 1) return copy;
    const auto& rows = walk.axes[1];
    const auto [low, high] = std::minmax(rows.to_stride, rows.from_stride);
    if (walk.dimensions > 2 || low < row_bytes || high > max_pitch) return std::nullopt;
    copy.rows = rows.size;
    copy.destination_pitch = rows.to_stride;
    copy.source_pitch = rows.from_stride;
    return copy;
}

template <class Arguments> std::vector<std::byte> bytes_of(const Arguments& arguments) {
    std::vector<std::byte> bytes(sizeof arguments);
    std::memcpy(bytes.data(), &arguments, sizeof arguments);
    return bytes;
}

} // namespace

DeviceCopies::DeviceCopies(std::shared_ptr<Device> device, Compiler compiler)
    : device_(std::move(device)), compiler_(std::move(compiler)) {}

KernelSource DeviceCopies::source() { return {.text = kernel_text, .file = "kernhost-copies.cu"}; }

void DeviceCopies::prepare() {
    const std::scoped_lock lock(mutex_);
    if (copy_spans_) return;
    const auto compiled = compiler_.compile(source());
    const auto module = device_->load_module(compiled.image);
    const auto signature = [&](std::string_view name) {
        return std::ranges::find(compiled.kernels, name, &KernelSignature::name);
    };
    copy_strided_ = module->kernel(signature("copy_strided")->symbol);
    spans_start_early_ = signature("copy_spans")->starts_early;
    copy_spans_ = module->kernel(signature("copy_spans")->symbol);
}

void DeviceCopies::copy(WorkQueue& queue, const Array& destination, const Array& source) {
    if (source.count() == 0) return;
    StridedArguments arguments{destination.address, source.address,
                               merged_axes(destination, source)};
    std::vector<Operand> operands{
        {destination.buffer, Access::write, Operand::Form::pointer, offsetof(StridedArguments, to)},
        {source.buffer, Access::read, Operand::Form::pointer, offsetof(StridedArguments, from)}};

    // A recording always gets the kernel: only a launch can be pointed at another frame.
    if (const auto plain = as_plain_copy(arguments); plain && !queue.recording()) {
        queue.submit({*plain, std::move(operands)});
        return;
    }
    prepare();
    use_widest_unit(arguments);
    const auto blocks = std::min(arguments.walk.count / block_threads + 1, max_blocks);
    queue.submit({Launch{.kernel = copy_strided_,
                         .grid = {.x = static_cast<unsigned>(blocks)},
                         .block = {.x = block_threads},
                         .arguments = bytes_of(arguments)},
                  std::move(operands), true});
}

void DeviceCopies::gather(WorkQueue& queue, std::span<const Transfer> transfers) {
    while (!transfers.empty()) {
        prepare();
        std::array<Span, 16> spans;
        std::vector<Operand> operands;
        Dim3 grid{.x = 0};
        for (; !transfers.empty(); transfers = transfers.subspan(1)) {
            const auto next = span_for(transfers.front());
            const auto used = std::span(spans).first(grid.x);
            if (const auto span = std::ranges::find(used, next, continuation_of);
                span != used.end()) {
                grid.z = std::max<unsigned>(grid.z, ++span->repeats);
            } else if (grid.x < spans.size()) {
                spans.at(grid.x++) = next;
            } else {
                break;
            }
            if (next.ranges != 0) grid.y = blocks_for_ranges;
            add_operands(operands, transfers.front());
        }
        queue.submit({Launch{.kernel = copy_spans_,
                             .grid = grid,
                             .block = {.x = block_threads},
                             .arguments = bytes_of(spans),
                             .starts_early = spans_start_early_},
                      std::move(operands), true});
    }
}

} // namespace kernhost
