#pragma once

#include "device/memory_pool.hpp"
#include "media/gstreamer/sample_reader.hpp"

namespace kernhost {

/// How NV12 frames get from a Jetson's GStreamer elements to us.
struct JetsonRoute {
    DeviceResources resources;
    std::shared_ptr<Stream> stream;
    /// If so, the GPU copies them out of NVMM. If not, the converter writes them to ordinary
    /// memory.
    bool through_nvmm = false;

    /// What the last element must give.
    [[nodiscard]] std::string_view caps() const {
        return through_nvmm ? "video/x-raw(memory:NVMM),format=NV12" : "video/x-raw,format=NV12";
    }
    [[nodiscard]] std::unique_ptr<gst::SampleReader> make_reader(const gst::Api& api) const;
};

} // namespace kernhost
