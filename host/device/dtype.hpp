#pragma once

#include <cstddef>
#include <string>

namespace kernhost {

/// An element type in NumPy's terms: a kind ('b', 'i', 'u', 'f' or 'c') and a size in bytes.
struct DType {
    char kind = 'u';
    std::size_t size = 1;

    bool operator==(const DType&) const = default;

    /// As in "float32".
    [[nodiscard]] std::string name() const {
        if (kind == 'b') return "bool";
        const auto bits = std::to_string(size * 8);
        if (kind == 'f') return "float" + bits;
        if (kind == 'c') return "complex" + bits;
        return (kind == 'u' ? "uint" : "int") + bits;
    }
};

namespace dtypes {
constexpr DType boolean{.kind = 'b', .size = 1};
constexpr DType uint8{.kind = 'u', .size = 1};
constexpr DType int32{.kind = 'i', .size = 4};
constexpr DType float16{.kind = 'f', .size = 2};
constexpr DType float32{.kind = 'f', .size = 4};
} // namespace dtypes

} // namespace kernhost
