#include "media/encode/mp4_file.hpp"

#include "core/error.hpp"
#include "core/writing_mark.hpp"

extern "C" {
#include <libavformat/avio.h>
}

#include <fcntl.h>
#include <unistd.h>

namespace kernhost {
namespace {

/// The muxer goes back to fill in a box's length, which it can do only within this buffer.
constexpr int buffer_bytes = 256 << 10;

} // namespace

void Mp4File::FreeIo::operator()(AVIOContext* io) const {
    av_freep(static_cast<void*>(&io->buffer));
    avio_context_free(&io);
}

Mp4File::Mp4File(fs::path path, const std::optional<Mp4Contents>& earlier)
    : path_(std::move(path)),
      file_(open(path_.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC | (earlier ? 0 : O_CREAT | O_TRUNC),
                 0666)),
      size_(earlier ? earlier->marked_bytes : 0), whole_bytes_(size_) {
    if (!file_ || (earlier && ftruncate(file_.get(), static_cast<off_t>(size_)) != 0)) {
        throw Error("cannot be written: {}", system_message(errno));
    }
    mark_as_being_written(file_);
    auto* buffer = static_cast<unsigned char*>(av_malloc(buffer_bytes));
    ffmpeg::check_allocated(buffer);
    const auto take = [](void* news, const std::uint8_t* bytes, int count) {
        static_cast<std::string*>(news)->append(reinterpret_cast<const char*>(bytes), count);
        return count;
    };
    io_.reset(avio_alloc_context(buffer, buffer_bytes, 1, &news_, nullptr, take, nullptr));
    if (!io_) av_free(buffer);
    ffmpeg::check_allocated(io_.get());
}

void Mp4File::write_header(const VideoMark& mark) {
    add_mark(mark);
    if (size_ > 0) news_.clear();
    write_news();
}

void Mp4File::write_fragment(const VideoMark& mark) {
    add_mark(mark);
    write_news();
    whole_bytes_ = size_;
}

void Mp4File::write_trailer() {
    avio_flush(io());
    write_news();
}

/// Through the muxer's own buffer, so that the places in its index stay right.
void Mp4File::add_mark(const VideoMark& mark) const {
    const auto box = mark.box();
    avio_write(io(), reinterpret_cast<const unsigned char*>(box.data()),
               static_cast<int>(box.size()));
    avio_flush(io());
}

void Mp4File::write_news() {
    try {
        write_all(file_.get(), news_, path_.string());
    } catch (const Error& error) {
        keep_whole_fragments(path_, whole_bytes_);
        throw Error("{}", std::string_view(error.what()).substr(path_.native().size() + 2));
    }
    size_ += news_.size();
    news_.clear();
}

} // namespace kernhost
