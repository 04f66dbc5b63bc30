#include "inference/graph/wire.hpp"

#include "core/error.hpp"

#include <cstring>
#include <utility>

namespace kernhost::graph {
namespace {

using Encoding = Message::Encoding;

/// The wire type of a field whose length comes before it.
constexpr std::uint64_t delimited = 2;

std::string_view take(std::string_view& rest, std::uint64_t count) {
    if (count > rest.size()) throw InputError("it is cut short, or in another format");
    const auto taken = rest.substr(0, count);
    rest.remove_prefix(count);
    return taken;
}

std::uint64_t take_number(std::string_view& rest, Encoding encoding = Encoding::varint) {
    std::uint64_t value = 0;
    if (encoding == Encoding::fixed32 || encoding == Encoding::fixed64) {
        const auto bytes = take(rest, encoding == Encoding::fixed32 ? 4 : 8);
        std::memcpy(&value, bytes.data(), bytes.size());
        return value;
    }
    for (int shift = 0; encoding == Encoding::varint && shift < 64; shift += 7) {
        const auto byte = static_cast<std::uint8_t>(take(rest, 1).front());
        value |= std::uint64_t{byte & 0x7FU} << shift;
        if (byte < 0x80) return value;
    }
    throw InputError("it is in another format");
}

struct Field {
    std::uint64_t number = 0;
    std::uint64_t wire_type = 0;
    std::uint64_t bits = 0;
    std::string_view bytes;
};

Field take_field(std::string_view& rest) {
    const auto key = take_number(rest);
    Field field{.number = key >> 3, .wire_type = key & 7};
    if (field.number == 0) throw InputError("it is in another format");
    if (field.wire_type == delimited) {
        const auto length = take_number(rest);
        field.bytes = take(rest, length);
    } else {
        field.bits = take_number(rest, static_cast<Encoding>(field.wire_type));
    }
    return field;
}

void append_varint(std::string& out, std::uint64_t value) {
    for (; value >= 0x80; value >>= 7) out += static_cast<char>(value | 0x80);
    out += static_cast<char>(value);
}

} // namespace

void Message::each(int field, const std::function<void(std::string_view)>& visit) const {
    for (auto rest = bytes_; !rest.empty();) {
        const auto next = take_field(rest);
        if (std::cmp_equal(next.number, field) && next.wire_type == delimited) visit(next.bytes);
    }
}

void Message::each_number(int field, Encoding encoding,
                          const std::function<void(std::uint64_t)>& visit) const {
    for (auto rest = bytes_; !rest.empty();) {
        auto next = take_field(rest);
        if (std::cmp_not_equal(next.number, field)) continue;
        if (next.wire_type == static_cast<std::uint64_t>(encoding)) visit(next.bits);
        while (!next.bytes.empty()) visit(take_number(next.bytes, encoding));
    }
}

std::optional<std::string_view> Message::bytes(int field) const {
    std::optional<std::string_view> last;
    each(field, [&](std::string_view bytes) { last = bytes; });
    return last;
}

std::optional<std::int64_t> Message::integer(int field) const {
    std::optional<std::int64_t> last;
    each_number(field, Encoding::varint, [&](std::uint64_t bits) { last = bits; });
    return last;
}

std::string encoded_field(int field, std::string_view contents) {
    std::string out;
    append_varint(out, (static_cast<std::uint64_t>(field) << 3) | delimited);
    append_varint(out, contents.size());
    return out.append(contents);
}

} // namespace kernhost::graph
