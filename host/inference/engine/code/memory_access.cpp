#include "inference/engine/code/memory_access.hpp"

#include "inference/engine/code/scalars.hpp"

#include <algorithm>
#include <numeric>

namespace kernhost::engine {
namespace {

std::string vector_type(std::size_t bytes) {
    return bytes == 4 ? "unsigned" : "uint" + std::to_string(bytes / 4);
}

} // namespace

Index MemoryAccess::offset(const Storage& storage, const Position& position) const {
    return indexer_.offset(position, storage.strides) + storage.offset;
}

std::int64_t MemoryAccess::widest_vector(const Storage& storage, const Index& offset) const {
    if (!is_float(storage.dtype) || storage.dtype.size > 4) return 1;
    const auto bytes = std::gcd<std::size_t>(16, layout_.regions[storage.region].frame_bytes);
    return std::gcd<std::int64_t>(bytes / storage.dtype.size, offset.common_factor());
}

std::size_t MemoryAccess::vector_at(const Storage& storage, std::span<const Index> offsets) const {
    const auto& first = offsets.front();
    std::size_t run = 1;
    while (run < offsets.size() && offsets[run] == first + static_cast<std::int64_t>(run)) ++run;
    return std::min<std::size_t>(std::bit_floor(run),
                                 std::gcd(widest_vector(storage, first), first.constant));
}

std::string MemoryAccess::pointer(const Storage& storage, const Index& offset) {
    const std::size_t number = std::ranges::find(pointers_, storage.region) - pointers_.begin();
    if (number == pointers_.size()) pointers_.push_back(storage.region);
    const auto type = formatted("{}*", stored_type(storage.dtype));
    const auto frame =
        code_.define(type, formatted("({})(memory.buffers[{}] + blockIdx.y * {}ull)", type, number,
                                     layout_.regions[storage.region].frame_bytes));
    // The constant stays apart, so that it becomes a part of the instruction.
    const auto moving = indexer_.text(offset + -offset.constant);
    return formatted("{} + {}", code_.define(type, formatted("{} + ({})", frame, moving)),
                     offset.constant);
}

std::string MemoryAccess::load(const Storage& storage, const Position& position,
                               const Condition& wanted) {
    auto start = offset(storage, position);
    const auto width = widest_vector(storage, start);
    const auto place = (start.constant % width + width) % width;
    start.constant -= place;

    const bool is_half = storage.dtype == dtypes::float16;
    const auto bytes = width * storage.dtype.size;
    const auto type = width > 1 ? vector_type(bytes) : std::string(stored_type(storage.dtype));
    auto value = code_.define(type, formatted("engine::load_if<{}>({}, {})", type, wanted.text(),
                                              pointer(storage, start)));
    if (bytes > 4 && width > 1) value += formatted(".{}", "xyzw"[is_half ? place / 2 : place]);
    const std::string_view conversion = width == 1       ? (is_half ? "engine::from_half" : "")
                                        : !is_half       ? "__uint_as_float"
                                        : place % 2 == 0 ? "engine::low_half"
                                                         : "engine::high_half";
    return code_.define(value_type(storage.dtype), formatted("{}({})", conversion, value));
}

std::string MemoryAccess::packed(DType dtype, std::span<const std::string> values) {
    std::vector<std::string> words;
    for (std::size_t at = 0; at < values.size(); at += 4 / dtype.size) {
        words.push_back(dtype == dtypes::float16
                            ? formatted("engine::to_halves({}, {})", values[at], values[at + 1])
                            : formatted("__float_as_uint({})", values[at]));
    }
    return words.size() == 1 ? words[0] : formatted("make_uint{}({})", words.size(), joined(words));
}

std::string MemoryAccess::watched(DType dtype, const std::string& value) {
    return formatted("faults.note_{}({});",
                     std::string_view(dtype == dtypes::float16 ? "half" : "float"), value);
}

void MemoryAccess::store(const Storage& storage, std::span<const Lane> lanes, bool must_be_finite) {
    const bool is_half = storage.dtype == dtypes::float16;
    const bool is_output = layout_.regions[storage.region].kind == Region::Kind::output;
    const bool is_watched = is_float(storage.dtype) && (must_be_finite || is_half || is_output);
    while (!lanes.empty()) {
        const auto wanted = lanes.front().wanted;
        std::vector<Index> offsets;
        std::vector<std::string> values;
        for (const auto& lane : lanes) {
            if (lane.wanted != wanted) break;
            offsets.push_back(offset(storage, lane.position));
            values.push_back(lane.value);
        }
        values.resize(vector_at(storage, offsets));
        lanes = lanes.subspan(values.size());
        if (wanted.never) continue;

        const auto to = pointer(storage, offsets.front());
        code_.open_scope(formatted("if ({})", wanted.text()));
        for (const auto& value : values) {
            if (is_watched) code_.add(watched(storage.dtype, value));
        }
        if (values.size() > 1) {
            code_.add(formatted("*({}*)({}) = {};", vector_type(values.size() * storage.dtype.size),
                                to, packed(storage.dtype, values)));
        } else {
            code_.add(
                formatted("*({}) = {}({});", to, is_half ? "engine::to_half" : "", values[0]));
        }
        code_.close_scope();
    }
}

std::optional<std::string> MemoryAccess::address(const Storage& storage,
                                                 std::span<const Position> positions) {
    std::vector<Index> offsets;
    for (const auto& position : positions) offsets.push_back(offset(storage, position));
    const auto count = vector_at(storage, offsets);
    if (count != offsets.size() || count * storage.dtype.size != 16) return std::nullopt;
    return pointer(storage, offsets.front());
}

} // namespace kernhost::engine
