#include "app/worker_channel.hpp"

#include <unistd.h>

#include <cerrno>

namespace kernhost {
namespace {

enum class Kind : std::uint8_t { source, start, record, end };

/// Followed by `text_bytes` of text. Both ends are the same program, so it travels as it is.
struct Header {
    Kind kind = Kind::start;
    std::size_t text_bytes = 0;
    std::size_t source = 0;
    /// A source's frame count or -1, a record's index, or at the end the exit status.
    std::int64_t number = 0;
    std::size_t detection_count = 0;
    /// A source's frame rate, or a record's time.
    double real = 0;
};

void send(int pipe, Header header, std::string_view text) {
    header.text_bytes = text.size();
    std::string message(reinterpret_cast<const char*>(&header), sizeof header);
    write_all(pipe, message.append(text), "the pipe to the supervisor");
}

bool receive(int pipe, void* destination, std::size_t bytes) {
    for (auto* next = static_cast<char*>(destination); bytes > 0;) {
        const auto count = read(pipe, next, bytes);
        if (count < 0 && errno == EINTR) continue;
        if (count <= 0) return false;
        next += count;
        bytes -= count;
    }
    return true;
}

class ChannelSink final : public Sink {
public:
    explicit ChannelSink(int pipe) : pipe_(pipe) {}

    void start(std::span<const SourceSummary> sources) override {
        for (const auto& source : sources) {
            send(pipe_,
                 {.kind = Kind::source,
                  .number = source.frame_count.value_or(-1),
                  .real = source.frame_rate},
                 source.name);
        }
        send(pipe_, {.kind = Kind::start}, {});
    }

    void write(const FrameResult& result) override {
        send(pipe_,
             {.kind = Kind::record,
              .source = result.source,
              .number = result.index,
              .detection_count = result.detection_count,
              .real = result.time},
             result.record);
    }

    void finish() override {}

private:
    int pipe_;
};

} // namespace

std::unique_ptr<Sink> make_channel_sink(int pipe) { return std::make_unique<ChannelSink>(pipe); }

void send_end(int pipe, const WorkerEnd& end) {
    send(pipe, {.kind = Kind::end, .number = end.status}, end.message);
}

std::optional<WorkerEnd> relay_channel(int pipe, std::span<Sink* const> sinks) {
    std::vector<SourceSummary> sources;
    for (Header header; receive(pipe, &header, sizeof header);) {
        std::string text(header.text_bytes, '\0');
        if (!receive(pipe, text.data(), text.size())) break;
        if (header.kind == Kind::end) {
            return WorkerEnd{static_cast<int>(header.number), text};
        }
        if (header.kind == Kind::source) {
            sources.push_back({text,
                               header.number < 0 ? std::nullopt : std::optional(header.number),
                               header.real});
        } else if (header.kind == Kind::start) {
            for (auto* sink : sinks) sink->start(sources);
        } else {
            const FrameResult result{.source = header.source,
                                     .index = header.number,
                                     .time = header.real,
                                     .record = std::move(text),
                                     .detection_count = header.detection_count};
            for (auto* sink : sinks) sink->write(result);
        }
    }
    return std::nullopt;
}

} // namespace kernhost
