#include "app/embedding/c_values.hpp"

#include "app/embedding/c_calls.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstring>
#include <limits>

namespace kernhost {
namespace {

constexpr std::int64_t max_array_bytes = std::int64_t{1} << 48;

struct NamedDType {
    const char* name;
    DType dtype;
};

constexpr auto named_dtypes = std::to_array<NamedDType>({{"bool", {'b', 1}},
                                                         {"int8", {'i', 1}},
                                                         {"int16", {'i', 2}},
                                                         {"int32", {'i', 4}},
                                                         {"int64", {'i', 8}},
                                                         {"uint8", {'u', 1}},
                                                         {"uint16", {'u', 2}},
                                                         {"uint32", {'u', 4}},
                                                         {"uint64", {'u', 8}},
                                                         {"float16", {'f', 2}},
                                                         {"float32", {'f', 4}},
                                                         {"float64", {'f', 8}},
                                                         {"complex64", {'c', 8}},
                                                         {"complex128", {'c', 16}}});

DType dtype_named(std::string_view name) {
    std::vector<std::string> known;
    for (const auto& each : named_dtypes) {
        if (each.name == name) return each.dtype;
        known.emplace_back(each.name);
    }
    throw InputError("'{}' is not a dtype{}", name, suggestion(name, known));
}

template <class Struct> void check_size(const Struct& given, std::string_view type) {
    if (given.size == sizeof given) return;
    throw InputError("this {0}'s size is {1}, not {2}: set it to sizeof({0}), from headers no "
                     "newer than the library",
                     type, given.size, sizeof given);
}

/// C lets an enum hold any number, which C++ may not read as that enum.
template <class Enum> int number_in(const Enum& member) {
    int number = 0;
    std::memcpy(&number, &member, sizeof number);
    return number;
}

std::span<const kh_option> checked(const kh_option* options, int count) {
    if (count < 0) throw InputError("a list cannot have {} entries", count);
    const std::span all(count > 0 ? required(options, "the list") : nullptr, count);
    for (const auto& [name, value] : all) {
        if (name == nullptr || value == nullptr) {
            throw InputError("an option's name or value is NULL");
        }
    }
    return all;
}

std::int64_t frame_limit(std::string_view text) {
    std::int64_t limit = 0;
    if (std::from_chars(text.begin(), text.end(), limit).ptr != text.end() || limit < 1) {
        throw InputError("max-frames takes a whole number from 1 up, not '{}'", text);
    }
    return limit;
}

bool truth_of(const std::string& name, const std::string& value) {
    if (value != "true" && value != "false") {
        throw InputError("{} is true or false, not '{}'", name, value);
    }
    return value == "true";
}

void apply(const std::string& name, const std::string& value, EmbeddingOptions& options) {
    auto& job = options.job;
    const std::map<std::string, std::vector<std::string>*> lists{
        {"source", &job.overrides.sources}, {"model", &job.overrides.models},
        {"set", &job.overrides.settings},   {"out", &job.overrides.outputs},
        {"site", &job.host.sites},          {"input", &options.inputs}};
    if (name == "input" && (value.empty() || std::ranges::count(options.inputs, value) > 0)) {
        throw InputError("each input needs a name of its own, which '{}' is not", value);
    }
    if (lists.contains(name)) {
        lists.at(name)->push_back(value);
    } else if (name == "device") {
        job.host.device = value;
    } else if (name == "max-frames") {
        job.feed.max_frames = frame_limit(value);
    } else if (name == "watch") {
        options.watch = truth_of(name, value);
    } else if (name == "overwrite") {
        job.earlier = truth_of(name, value) ? Earlier::overwrite : Earlier::by_default;
    } else {
        std::vector<std::string> known{"device", "max-frames", "watch", "overwrite"};
        for (const auto& [list_name, list] : lists) known.push_back(list_name);
        throw InputError("there is no option '{}'{}", name, suggestion(name, known));
    }
}

ImageLayout layout_of(const kh_frame& frame) {
    check_picture_size(frame.width, frame.height);
    const auto format = number_in(frame.format);
    const auto color = number_in(frame.color);
    if (format < KH_GRAY || format > KH_YUV444P) {
        throw InputError("the frame's format is {}, which is not a kh_format", format);
    }
    if (color < KH_USUAL_COLOR || color > KH_BT709_FULL) {
        throw InputError("the frame's color is {}, which is not a kh_color", color);
    }
    ImageLayout layout{frame.width, frame.height, static_cast<PixelFormat>(format - KH_GRAY)};
    if (format >= KH_NV12) {
        layout.color = static_cast<ColorSpace>(std::max(color - KH_BT601_LIMITED, 0));
    }
    return layout;
}

std::size_t usual_pitch(const GivenPicture& picture, std::size_t plane) {
    const auto row_bytes = picture.layout.plane(plane).row_bytes();
    if (plane == 0) return row_bytes;
    if (plane == 2) return picture.pitches[1];
    const auto format = picture.layout.format;
    const bool is_narrow = format == PixelFormat::yuv420p || format == PixelFormat::yuv422p;
    const std::size_t first = picture.pitches[0];
    return std::max(row_bytes, is_narrow ? (first + 1) / 2 : first);
}

} // namespace

EmbeddingOptions to_options(const char* pipeline, const kh_option* options, int count) {
    EmbeddingOptions all{.job = {.pipeline = required(pipeline, "the pipeline's name")}};
    for (const auto& [name, value] : checked(options, count)) apply(name, value, all);
    if (!all.inputs.empty() && !all.job.overrides.sources.empty()) {
        throw InputError("a pipeline has sources or inputs, not both; open two pipelines");
    }
    return all;
}

std::vector<std::string> to_settings(const kh_option* params, int count) {
    std::vector<std::string> settings;
    for (const auto& [name, value] : checked(params, count)) {
        settings.push_back(std::string(name) + "=" + value);
    }
    return settings;
}

GivenPicture to_picture(const kh_frame& frame) {
    check_size(frame, "kh_frame");
    if (!std::isfinite(frame.time)) throw InputError("the frame's time is not a finite number");
    GivenPicture picture{.layout = layout_of(frame),
                         .stream = reinterpret_cast<std::uintptr_t>(frame.stream),
                         .copy = frame.copy != 0};
    auto next = reinterpret_cast<DevicePtr>(required(frame.planes[0], "the frame's first plane"));
    for (std::size_t index = 0; index < picture.layout.plane_count(); ++index) {
        const auto plane = picture.layout.plane(index);
        const auto pitch =
            frame.pitches[index] != 0 ? frame.pitches[index] : usual_pitch(picture, index);
        if (pitch < plane.row_bytes() || std::cmp_greater(pitch, std::numeric_limits<int>::max())) {
            throw InputError(
                "plane {} of the frame has rows of {} bytes, so its pitch cannot be {}", index,
                plane.row_bytes(), pitch);
        }
        if (frame.planes[index] != nullptr) next = reinterpret_cast<DevicePtr>(frame.planes[index]);
        picture.planes.at(index) = next;
        picture.pitches.at(index) = static_cast<int>(pitch);
        next += pitch * plane.height;
    }
    return picture;
}

kh_frame from_picture(const Image& image) {
    const auto where = image.descriptor();
    kh_frame frame{.size = sizeof frame,
                   .width = where.width,
                   .height = where.height,
                   .format = static_cast<kh_format>(where.format + KH_GRAY),
                   .color = static_cast<kh_color>(where.color + KH_BT601_LIMITED)};
    for (std::size_t plane = 0; plane < image.layout.plane_count(); ++plane) {
        frame.planes[plane] = reinterpret_cast<void*>(where.planes.at(plane));
        frame.pitches[plane] = where.pitches.at(plane);
    }
    return frame;
}

void check_struct_size(const kh_array& array) { check_size(array, "kh_array"); }

Array to_array(const kh_array& array) {
    check_struct_size(array);
    if (array.dimensions < 0 || array.dimensions > KH_MAX_DIMENSIONS) {
        throw InputError("an array has 0 to {} dimensions, not {}", max_dimensions,
                         array.dimensions);
    }
    Array view{.address = reinterpret_cast<DevicePtr>(array.data),
               .shape = {array.shape, array.shape + array.dimensions},
               .strides = {array.strides, array.strides + array.dimensions},
               .dtype = dtype_named(required(array.dtype, "the array's dtype"))};
    const auto element = static_cast<std::int64_t>(view.dtype.size);
    auto bytes = element;
    for (const auto size : view.shape) {
        if (size < 1 || size > max_array_bytes / bytes) {
            throw InputError("an array's sizes are 1 or more, and must fit in memory; {} is not",
                             size);
        }
        bytes *= size;
    }
    if (std::ranges::count(view.strides, 0) == array.dimensions) {
        view.strides = contiguous_strides(view.shape, view.dtype);
    }
    for (std::size_t axis = 0; axis < view.shape.size(); ++axis) {
        const auto stride = view.strides[axis];
        if (stride < 0 || stride % element != 0 || stride > max_array_bytes / view.shape[axis]) {
            throw InputError("a {} array cannot have a stride of {} bytes", view.dtype.name(),
                             stride);
        }
    }
    if (view.address % (view.dtype.kind == 'c' ? element / 2 : element) != 0) {
        throw InputError("the array's data is not aligned for {}", view.dtype.name());
    }
    return view;
}

void describe_array(const Array& array, kh_array& description) {
    const auto* named = std::ranges::find(named_dtypes, array.dtype, &NamedDType::dtype);
    if (named == named_dtypes.end() || array.shape.size() > KH_MAX_DIMENSIONS) {
        throw InputError("a kh_array cannot describe {} {}", array.dtype.name(),
                         shape_text(array.shape));
    }
    description.data = reinterpret_cast<void*>(array.address);
    description.dtype = named->name;
    description.dimensions = static_cast<int>(array.shape.size());
    std::ranges::copy(array.shape, description.shape);
    std::ranges::copy(array.strides, description.strides);
}

} // namespace kernhost
