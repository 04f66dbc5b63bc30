#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace kernhost::graph {

/// A view of one protocol buffer. Each question reads through its fields, and throws InputError if
/// they are damaged.
class Message {
public:
    /// How the numbers of a field are stored.
    enum class Encoding : std::uint8_t { varint = 0, fixed64 = 1, fixed32 = 5 };

    explicit Message(std::string_view bytes = {}) : bytes_(bytes) {}

    /// Visits each text or message that the field holds.
    void each(int field, const std::function<void(std::string_view)>& visit) const;
    /// Visits the bits of each number that the field holds, whether they are packed or not.
    void each_number(int field, Encoding encoding,
                     const std::function<void(std::uint64_t)>& visit) const;

    /// Where a field is repeated, these give its last value.
    [[nodiscard]] std::optional<std::string_view> bytes(int field) const;
    [[nodiscard]] std::optional<std::int64_t> integer(int field) const;
    [[nodiscard]] std::string_view text(int field) const { return bytes(field).value_or(""); }
    [[nodiscard]] Message message(int field) const { return Message(text(field)); }

private:
    std::string_view bytes_;
};

/// A field that holds a text or a message, as it is stored.
std::string encoded_field(int field, std::string_view contents);

} // namespace kernhost::graph
