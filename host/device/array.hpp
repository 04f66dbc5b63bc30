#pragma once

#include "device/dtype.hpp"
#include "device/memory_pool.hpp"

namespace kernhost {

using Shape = std::vector<std::int64_t>;

constexpr std::size_t max_dimensions = 8;

/// As Python writes it: "(1, 3, 640, 640)". A negative size, which is a free one, is "?".
std::string shape_text(const Shape& shape);

/// A typed view of a buffer, which it keeps alive.
struct Array {
    std::shared_ptr<Buffer> buffer;
    DevicePtr address = 0;
    Shape shape;
    /// In bytes.
    Shape strides;
    DType dtype;

    bool operator==(const Array&) const = default;

    [[nodiscard]] std::int64_t count() const;
    [[nodiscard]] std::size_t bytes() const { return count() * dtype.size; }
    [[nodiscard]] bool contiguous() const;
    /// The view with the first index fixed.
    [[nodiscard]] Array row(std::int64_t index) const;
    /// The same elements in another shape. The array must be contiguous.
    [[nodiscard]] Array reshaped(Shape new_shape) const;
};

Shape contiguous_strides(const Shape& shape, DType dtype);

/// Uninitialised. Throws std::invalid_argument for a shape that cannot exist.
Array allocate_array(MemoryPool& pool, const Shape& shape, DType dtype);

} // namespace kernhost
