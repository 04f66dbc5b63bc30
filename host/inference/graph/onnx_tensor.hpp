#pragma once

#include "device/array.hpp"
#include "inference/graph/wire.hpp"

namespace kernhost::graph {

/// The dtype for a TensorProto.DataType, if it has one.
std::optional<DType> dtype_of_code(std::int64_t code);

/// A tensor that is stored in a model. It points into the model's bytes.
class OnnxTensor {
public:
    /// Throws InputError if it has too few elements for its shape, or points outside the model's
    /// folder.
    explicit OnnxTensor(Message proto);

    [[nodiscard]] std::string_view name() const { return name_; }
    [[nodiscard]] const Shape& shape() const { return shape_; }
    /// Empty for text, and for kinds of number that no DType describes.
    [[nodiscard]] std::optional<DType> dtype() const { return dtype_; }
    /// The file that holds its elements, relative to the model. Empty if the model holds them.
    [[nodiscard]] std::string_view outside_file() const { return outside_file_; }

    /// The elements of a tensor that has a dtype. `outside` is the contents of its outside file.
    [[nodiscard]] std::vector<std::byte> elements(std::string_view outside) const;

private:
    void read_outside_place();
    void require_whole() const;
    void each_listed_number(const std::function<void(std::uint64_t)>& visit) const;
    [[nodiscard]] std::size_t byte_count() const;

    Message proto_;
    std::string_view name_;
    Shape shape_;
    std::optional<DType> dtype_;
    std::string_view outside_file_;
    std::uint64_t outside_offset_ = 0;
    std::optional<std::uint64_t> outside_length_;
};

} // namespace kernhost::graph
