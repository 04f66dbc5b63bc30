#pragma once

#include "device/dtype.hpp"

#include <cstdint>
#include <cstring>
#include <span>
#include <vector>

namespace kernhost {

/// Calls `use` with the element at `address` as a C++ number. Complex numbers give the real part.
template <class Use> auto with_element(const void* address, DType dtype, const Use& use) {
    const auto load = [address]<class Number>(Number value) {
        std::memcpy(&value, address, sizeof value);
        return value;
    };
    if (dtype.kind == 'f' || dtype.kind == 'c') {
        const auto size = dtype.kind == 'c' ? dtype.size / 2 : dtype.size;
        if (size == 2) return use(static_cast<float>(load(_Float16{})));
        return size == 4 ? use(load(0.0F)) : use(load(0.0));
    }
    std::uint64_t bits = 0;
    std::memcpy(&bits, address, dtype.size);
    if (dtype.kind != 'i') return use(bits);
    const auto spare = 64 - 8 * dtype.size;
    return use(static_cast<std::int64_t>(bits << spare) >> spare);
}

/// Numbers of one type, side by side, in memory that a result owns.
struct Values {
    DType dtype;
    std::vector<std::uint8_t> bytes;

    [[nodiscard]] std::size_t size() const { return bytes.size() / dtype.size; }
    [[nodiscard]] bool are_integers() const { return dtype.kind == 'i' || dtype.kind == 'u'; }

    template <class Use> auto visit(std::size_t index, const Use& use) const {
        return with_element(&bytes[index * dtype.size], dtype, use);
    }
    template <class Number> [[nodiscard]] Number as(std::size_t index) const {
        return visit(index, [](auto value) { return static_cast<Number>(value); });
    }
};

} // namespace kernhost
