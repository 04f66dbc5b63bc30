#include "device/array.hpp"

#include "core/text.hpp"

#include <numeric>
#include <stdexcept>

namespace kernhost {

std::string shape_text(const Shape& shape) {
    std::vector<std::string> sizes;
    sizes.reserve(shape.size());
    for (const auto size : shape) sizes.push_back(size < 0 ? "?" : std::to_string(size));
    return "(" + joined(sizes) + (shape.size() == 1 ? ",)" : ")");
}

std::int64_t Array::count() const {
    return std::accumulate(shape.begin(), shape.end(), std::int64_t{1}, std::multiplies());
}

bool Array::contiguous() const {
    auto expected = static_cast<std::int64_t>(dtype.size);
    for (auto axis = shape.size(); axis-- > 0;) {
        if (shape[axis] != 1 && strides[axis] != expected) return count() == 0;
        expected *= shape[axis];
    }
    return true;
}

Array Array::row(std::int64_t index) const {
    return {.buffer = buffer,
            .address = address + index * strides.front(),
            .shape = {shape.begin() + 1, shape.end()},
            .strides = {strides.begin() + 1, strides.end()},
            .dtype = dtype};
}

Array Array::reshaped(Shape new_shape) const {
    Array result = *this;
    result.strides = contiguous_strides(new_shape, dtype);
    result.shape = std::move(new_shape);
    return result;
}

Shape contiguous_strides(const Shape& shape, DType dtype) {
    Shape strides(shape.size());
    auto stride = static_cast<std::int64_t>(dtype.size);
    for (auto axis = shape.size(); axis-- > 0;) {
        strides[axis] = stride;
        stride *= std::max<std::int64_t>(shape[axis], 1);
    }
    return strides;
}

Array allocate_array(MemoryPool& pool, const Shape& shape, DType dtype) {
    if (shape.size() > max_dimensions) {
        throw std::invalid_argument(
            formatted("an array has at most {} dimensions, not {}", max_dimensions, shape.size()));
    }
    auto bytes = static_cast<std::int64_t>(dtype.size);
    for (const auto size : shape) {
        if (size < 0) throw std::invalid_argument(formatted("a shape cannot hold {}", size));
        if (__builtin_mul_overflow(bytes, size, &bytes)) {
            throw std::invalid_argument(formatted("the shape {} is too large", shape_text(shape)));
        }
    }
    auto buffer = pool.allocate(bytes);
    const auto address = buffer->address();
    return {.buffer = std::move(buffer),
            .address = address,
            .shape = shape,
            .strides = contiguous_strides(shape, dtype),
            .dtype = dtype};
}

} // namespace kernhost
