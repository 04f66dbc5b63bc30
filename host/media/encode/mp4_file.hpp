#pragma once

#include "core/immovable.hpp"
#include "media/encode/mp4_fragments.hpp"

struct AVIOContext;

namespace kernhost {

/// Takes what FFmpeg's muxer puts out, and writes it a whole fragment at a time. After a write that
/// fails, it cuts the file back to the last whole one. Throws Error with the cause alone.
class Mp4File : Immovable {
public:
    /// Goes on after the last mark of `earlier`, or else empties the file.
    Mp4File(fs::path path, const std::optional<Mp4Contents>& earlier);

    /// For the muxer to write to.
    [[nodiscard]] AVIOContext* io() const { return io_.get(); }
    /// Whether the muxer has put out something since the last call that wrote.
    [[nodiscard]] bool has_news() const { return !news_.empty(); }

    /// A file that goes on has its header already.
    void write_header(const VideoMark& mark);
    void write_fragment(const VideoMark& mark);
    void write_trailer();

private:
    struct FreeIo {
        void operator()(AVIOContext* io) const;
    };

    void add_mark(const VideoMark& mark) const;
    void write_news();

    fs::path path_;
    FileDescriptor file_;
    std::unique_ptr<AVIOContext, FreeIo> io_;
    std::string news_;
    std::uint64_t size_ = 0;
    /// Up to the end of the last fragment; 0 before the first.
    std::uint64_t whole_bytes_ = 0;
};

} // namespace kernhost
