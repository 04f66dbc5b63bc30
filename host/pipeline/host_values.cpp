#include "pipeline/host_values.hpp"

#include "core/json_text.hpp"
#include "core/text.hpp"

#include <array>
#include <charconv>
#include <cmath>
#include <cstring>
#include <utility>

namespace kernhost {
namespace {

template <class Value> Value load(DevicePtr address) {
    Value value{};
    std::memcpy(&value, reinterpret_cast<const void*>(address), sizeof value);
    return value;
}

/// Calls `use` with the element at `address` as a C++ number. Complex numbers give the real part.
template <class Use> auto with_value(DevicePtr address, DType dtype, const Use& use) {
    if (dtype.kind == 'f' || dtype.kind == 'c') {
        const auto size = dtype.kind == 'c' ? dtype.size / 2 : dtype.size;
        if (size == 2) return use(static_cast<float>(load<_Float16>(address)));
        return size == 4 ? use(load<float>(address)) : use(load<double>(address));
    }
    std::uint64_t bits = 0;
    std::memcpy(&bits, reinterpret_cast<const void*>(address), dtype.size);
    if (dtype.kind != 'i') return use(bits);
    const auto spare = 64 - 8 * dtype.size;
    return use(static_cast<std::int64_t>(bits << spare) >> spare);
}

template <class Number> void append_number(std::string& out, Number value) {
    if (!std::isfinite(value)) {
        out += "null";
        return;
    }
    std::array<char, 32> digits{};
    const std::string_view text(digits.data(),
                                std::to_chars(digits.begin(), digits.end(), value).ptr);
    out += text;
    // Readers in typed languages expect a float to look like one.
    if (std::is_floating_point_v<Number> && text.find_first_of(".e") == std::string_view::npos) {
        out += ".0";
    }
}

void append_element(std::string& out, DevicePtr address, DType dtype, const Labels& labels) {
    with_value(address, dtype, [&]<class Number>(Number value) {
        if constexpr (std::is_integral_v<Number>) {
            if (dtype == dtypes::boolean) {
                out += value != 0 ? "true" : "false";
                return;
            }
            if (labels) {
                const auto index = static_cast<std::size_t>(value);
                out += index < labels->size() ? json_string((*labels)[index]) : "null";
                return;
            }
        }
        append_number(out, value);
    });
}

void append_axis(std::string& out, const Array& array, std::size_t axis, DevicePtr address,
                 const Labels& labels) {
    if (axis == array.shape.size()) {
        append_element(out, address, array.dtype, labels);
        return;
    }
    out += '[';
    for (std::int64_t index = 0; index < array.shape[axis]; ++index) {
        if (index > 0) out += ',';
        append_axis(out, array, axis + 1, address + index * array.strides[axis], labels);
    }
    out += ']';
}

double value_at(DevicePtr address, DType dtype) {
    return with_value(address, dtype, [](auto value) { return static_cast<double>(value); });
}

} // namespace

ArraysByName downloaded(const Frame& frame, std::string_view prefix) {
    const auto start = formatted("{}{}", array_names::on_host, prefix);
    ArraysByName found;
    for (const auto& [name, value] : frame.arrays.entries()) {
        if (name.starts_with(start)) found[std::string_view(name).substr(start.size())] = &value;
    }
    return found;
}

bool any_nonzero(const Array& array) {
    for (std::size_t offset = 0; offset < array.bytes(); offset += array.dtype.size) {
        if (value_at(array.address + offset, array.dtype) != 0) return true;
    }
    return false;
}

void append_json(std::string& out, float value) { append_number(out, value); }

void append_json(std::string& out, double value) { append_number(out, value); }

void append_json(std::string& out, const Array& array, const Labels& labels) {
    append_axis(out, array, 0, array.address, labels);
}

} // namespace kernhost
