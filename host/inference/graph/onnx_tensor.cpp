#include "inference/graph/onnx_tensor.hpp"

#include "core/files.hpp"
#include "inference/graph/limits.hpp"

#include <charconv>
#include <cstring>

namespace kernhost::graph {
namespace {

// Field numbers, from onnx.proto.
enum TensorField : std::uint8_t {
    tensor_sizes = 1,
    tensor_type = 2,
    listed_floats = 4,
    listed_int32s = 5,
    listed_int64s = 7,
    tensor_name = 8,
    raw_bytes = 9,
    listed_doubles = 10,
    listed_uint64s = 11,
    outside_place = 13,
    is_outside = 14,
};
enum EntryField : std::uint8_t { entry_key = 1, entry_value = 2 };

std::uint64_t byte_number(std::string_view text, std::string_view tensor) {
    std::uint64_t number = 0;
    const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
    if (error != std::errc{} || end != text.end()) {
        throw InputError("the tensor '{}' has a place in its file that is not a number", tensor);
    }
    return number;
}

} // namespace

std::optional<DType> dtype_of_code(std::int64_t code) {
    switch (code) {
    case 1: return dtypes::float32;
    case 2: return dtypes::uint8;
    case 3: return DType{'i', 1};
    case 4: return DType{'u', 2};
    case 5: return DType{'i', 2};
    case 6: return dtypes::int32;
    case 7: return DType{'i', 8};
    case 9: return dtypes::boolean;
    case 10: return dtypes::float16;
    case 11: return DType{'f', 8};
    case 12: return DType{'u', 4};
    case 13: return DType{'u', 8};
    default: return std::nullopt;
    }
}

OnnxTensor::OnnxTensor(Message proto)
    : proto_(proto), name_(proto.text(tensor_name)),
      dtype_(dtype_of_code(proto.integer(tensor_type).value_or(0))) {
    proto.each_number(tensor_sizes, Message::Encoding::varint, [&](std::uint64_t size) {
        shape_.push_back(static_cast<std::int64_t>(size));
        if (!is_within_limits(shape_)) {
            throw InputError(
                "the tensor '{}' has a negative size, over {} axes or over {} elements", name_,
                max_rank, max_elements);
        }
    });
    if (proto.integer(is_outside) == 1) read_outside_place();
    if (dtype_) require_whole();
}

void OnnxTensor::read_outside_place() {
    proto_.each(outside_place, [&](std::string_view bytes) {
        const auto key = Message(bytes).text(entry_key);
        const auto value = Message(bytes).text(entry_value);
        if (key == "location") outside_file_ = value;
        if (key == "offset") outside_offset_ = byte_number(value, name_);
        if (key == "length") outside_length_ = byte_number(value, name_);
    });
    const auto path = fs::path(outside_file_).lexically_normal();
    if (path.empty() || path.is_absolute() || *path.begin() == ".." ||
        outside_file_.find('\0') != std::string_view::npos) {
        throw InputError("the tensor '{}' is kept in '{}', which is not in the model's folder",
                         name_, outside_file_);
    }
}

void OnnxTensor::require_whole() const {
    std::uint64_t stored = 0;
    if (!outside_file_.empty()) {
        stored = outside_length_.value_or(0) == 0 ? byte_count() : *outside_length_;
    } else if (const auto raw = proto_.bytes(raw_bytes)) {
        stored = raw->size();
    } else {
        each_listed_number([&](std::uint64_t) { stored += dtype_->size; });
    }
    if (stored != byte_count()) {
        throw InputError("the tensor '{}' has {} bytes, and its shape {} needs {}", name_, stored,
                         shape_text(shape_), byte_count());
    }
}

void OnnxTensor::each_listed_number(const std::function<void(std::uint64_t)>& visit) const {
    using enum Message::Encoding;
    if (dtype_ == dtypes::float32) {
        proto_.each_number(listed_floats, fixed32, visit);
    } else if (dtype_ == DType{'f', 8}) {
        proto_.each_number(listed_doubles, fixed64, visit);
    } else if (dtype_->kind == 'u' && dtype_->size >= 4) {
        proto_.each_number(listed_uint64s, varint, visit);
    } else {
        proto_.each_number(dtype_->size == 8 ? listed_int64s : listed_int32s, varint, visit);
    }
}

std::size_t OnnxTensor::byte_count() const { return element_count(shape_) * dtype_->size; }

std::vector<std::byte> OnnxTensor::elements(std::string_view outside) const {
    auto raw = proto_.bytes(raw_bytes);
    if (!outside_file_.empty()) {
        if (outside_offset_ > outside.size() || byte_count() > outside.size() - outside_offset_) {
            throw InputError("the tensor '{}' lies beyond the end of {}, which may be cut short",
                             name_, outside_file_);
        }
        raw = outside.substr(outside_offset_, byte_count());
    }
    if (raw) {
        const auto bytes = std::as_bytes(std::span(*raw));
        return {bytes.begin(), bytes.end()};
    }
    std::vector<std::byte> bytes(byte_count());
    auto* next = bytes.data();
    each_listed_number([&](std::uint64_t bits) {
        std::memcpy(next, &bits, dtype_->size);
        next += dtype_->size;
    });
    return bytes;
}

} // namespace kernhost::graph
