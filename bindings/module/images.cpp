#include "bindings/module/images.hpp"

#include "bindings/module/topics.hpp"
#include "core/text.hpp"
#include "media/image/pixel_aspect.hpp"

#include <algorithm>

namespace kernhost::python {
namespace {

template <class Enum>
Enum named(std::span<const std::string_view> names, std::string_view name, std::string_view what) {
    const auto found = std::ranges::find(names, name);
    if (found != names.end()) return static_cast<Enum>(found - names.begin());
    const std::vector<std::string> known(names.begin(), names.end());
    throw py::value_error(formatted("'{}' is not a {}{}", name, what, suggestion(name, known)));
}

const ImageLayout& observed_layout(const ScriptImage& picture) {
    if (auto* recording = current_recording()) {
        for (const auto& frame : recording->before) {
            if (frame.image.buffer == picture.image.buffer) recording->read_layouts = true;
        }
    }
    return picture.image.layout;
}

} // namespace

ImageLayout to_layout(int width, int height, std::string_view format, std::string_view color,
                      float pixel_aspect) {
    const bool is_in_range =
        pixel_aspect >= 1 / max_pixel_aspect && pixel_aspect <= max_pixel_aspect;
    if (!is_in_range) {
        throw py::value_error(formatted("pixel_aspect is from 1/{0} to {0}, not {1}",
                                        max_pixel_aspect, pixel_aspect));
    }
    return {width, height, named<PixelFormat>(pixel_format_names, format, "pixel format"),
            named<ColorSpace>(color_space_names, color, "color space"), pixel_aspect};
}

py::tuple planes_of(const ScriptImage& picture) {
    const auto& layout = observed_layout(picture);
    const auto where = picture.image.descriptor();
    py::tuple planes(layout.plane_count());
    for (std::size_t index = 0; index < layout.plane_count(); ++index) {
        const auto plane = layout.plane(index);
        const auto channels = static_cast<std::int64_t>(plane.channels);
        Array view{
            picture.image.buffer,
            where.planes.at(index),
            {static_cast<std::int64_t>(plane.height), static_cast<std::int64_t>(plane.width)},
            {where.pitches.at(index), channels},
            dtypes::uint8};
        if (channels > 1) {
            view.shape.push_back(channels);
            view.strides.push_back(1);
        }
        planes[index] = ScriptArray(picture.context, std::move(view));
    }
    return planes;
}

void bind_images(py::module_& module) {
    make_public(
        py::class_<ScriptImage>(module, "Image",
                                "A picture on the device. A kernel takes it as a kh::Image, from "
                                "<kernhost/image.cuh>.")
            .def_property_readonly(
                "width", [](const ScriptImage& self) { return observed_layout(self).width; },
                "In pixels.")
            .def_property_readonly(
                "height", [](const ScriptImage& self) { return observed_layout(self).height; },
                "In pixels.")
            .def_property_readonly(
                "format",
                [](const ScriptImage& self) {
                    return pixel_format_names.at(static_cast<int>(observed_layout(self).format));
                },
                "gray, rgb, bgr, nv12, yuv420p, yuv422p or yuv444p.")
            .def_property_readonly(
                "color",
                [](const ScriptImage& self) {
                    return color_space_names.at(static_cast<int>(observed_layout(self).color));
                },
                "bt601-limited, bt601-full, bt709-limited or bt709-full.")
            .def_property_readonly(
                "pixel_aspect",
                [](const ScriptImage& self) { return observed_layout(self).pixel_aspect; },
                "A pixel's width over its height when the picture is shown. Usually 1.")
            .def_property_readonly("planes", &planes_of, "A writable uint8 view of each plane."));
    make_public(py::class_<ScriptImageTable>(
        module, "ImageTable",
        "A batch's pictures. A kernel takes them as a const kh::Image*, one for each frame."));

    module.def("allocate_image", [](int width, int height, std::string_view format,
                                    std::string_view color, float pixel_aspect) {
        const auto context = current_context();
        const auto layout = to_layout(width, height, format, color, pixel_aspect);
        return ScriptImage(context, allocate_image(*context->resources.memory, layout));
    });
}

} // namespace kernhost::python
