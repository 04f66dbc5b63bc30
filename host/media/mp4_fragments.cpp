#include "media/mp4_fragments.hpp"

extern "C" {
#include <libavutil/intreadwrite.h>
}

#include <fcntl.h>
#include <unistd.h>

#include <array>

namespace kernhost {

void keep_whole_fragments(const fs::path& file) noexcept {
    std::error_code failure;
    const auto size = fs::file_size(file, failure);
    if (failure) return;
    const FileDescriptor video(open(file.c_str(), O_RDONLY | O_CLOEXEC));
    if (!video) return;
    // Each box starts with its length and its kind. A fragment ends with its samples.
    std::array<char, 8> start{};
    std::uint64_t whole = 0;
    for (std::uint64_t at = 0; pread(video.get(), start.data(), start.size(),
                                     static_cast<off_t>(at)) == std::ssize(start);) {
        const auto length = AV_RB32(start.data());
        at += length;
        if (length < start.size() || at > size) break;
        if (std::string_view(&start[4], 4) == "mdat") whole = at;
    }
    fs::resize_file(file, whole, failure);
    if (whole == 0) fs::remove(file, failure);
}

} // namespace kernhost
