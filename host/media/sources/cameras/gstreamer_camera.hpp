#pragma once

#include "media/gstreamer/pipeline.hpp"
#include "media/gstreamer/sample_reader.hpp"
#include "media/sources/cameras/camera.hpp"

namespace kernhost::gst {

constexpr std::string_view scheme = "gst:";

/// A user's pipeline, made to end in what a host reader takes. Throws InputError if it is empty.
std::string with_conversion(std::string_view pipeline);

/// Waits for a camera's next sample as long as the watchdog allows. Null at the end.
Owner await_sample(Pipeline& pipeline, Watchdog& watchdog, Watchdog::Step step);

Capture capture_of(const Api& api, void* sample, SampleReader& reader);

} // namespace kernhost::gst
