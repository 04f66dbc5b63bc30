#pragma once

#include "media/encode/picture_encoder.hpp"
#include "media/sources/source.hpp"

#include <functional>

namespace kernhost::testing {

/// A sample's level from its plane, its byte in the row, and its row.
using Painter = std::function<int(std::size_t plane, std::size_t x, std::size_t y)>;

/// Differs between neighbours in every direction.
int speckle(std::size_t plane, std::size_t x, std::size_t y);

/// In host memory.
Image painted(const ImageLayout& layout, const Painter& painter = speckle);

/// The bytes of a picture file.
std::string encoded(const Image& image, PictureKind kind);

/// A host copy, made without waiting for the image's buffer, which must be complete.
Image downloaded(const Image& image, const DeviceResources& resources);

/// Of a host image. `x` counts bytes.
int level_at(const Image& image, std::size_t plane, std::size_t x, std::size_t y);

/// The largest difference between two host images of the same size and format.
int largest_difference(const Image& left, const Image& right);

/// The folder of the test clips.
fs::path clips();

/// Where in a file each of its video packets begins.
std::vector<std::size_t> packet_starts(const fs::path& file);

struct Reading {
    std::vector<SourceFrame> frames;
    /// The message of the IncompleteSource that it ended with, if it did.
    std::string failure;
};

/// Every frame as a host copy, read on a thread other than the caller's.
Reading read_to_end(Source& source, const DeviceResources& resources);
/// The same, of a source that must be whole.
std::vector<SourceFrame> read_all(Source& source, const DeviceResources& resources);

} // namespace kernhost::testing
