#include "media/sources/gstreamer_file.hpp"

#include "core/secrets.hpp"
#include "core/uri.hpp"
#include "media/decode/deinterlacer.hpp"
#include "media/decode/demuxer.hpp"
#include "media/image/frame_clock.hpp"
#include "media/image/frame_transfer.hpp"
#include "media/sources/cameras/gstreamer_camera.hpp"

#include <algorithm>

namespace kernhost {
namespace {

constexpr double nanoseconds_a_second = 1e9;

/// The pipeline's elements, properties and caps, with their quotes and escapes taken away.
std::vector<std::string> words_of(std::string_view pipeline) {
    std::vector<std::string> words(1);
    bool is_quoted = false;
    for (std::size_t at = 0; at < pipeline.size(); ++at) {
        const char letter = pipeline[at];
        if (letter == '"') {
            is_quoted = !is_quoted;
        } else if (letter == '\\' && at + 1 < pipeline.size()) {
            words.back() += pipeline[++at];
        } else if (is_quoted || std::string_view(" \t\n!").find(letter) == std::string_view::npos) {
            words.back() += letter;
        } else {
            words.emplace_back();
        }
    }
    return words;
}

/// GStreamer's demuxers end a file that was cut in silence, so its packets are read once more.
bool names_an_incomplete_file(std::string_view pipeline) {
    return std::ranges::any_of(words_of(pipeline), [](const std::string& word) {
        fs::path file;
        if (word.starts_with("location=")) file = word.substr(word.find('=') + 1);
        if (word.starts_with("uri=file://"))
            file = percent_decoded(word.substr(word.find('/') + 2));
        if (std::error_code ignored; !fs::is_regular_file(file, ignored)) return false;
        try {
            Demuxer demuxer(file);
            for (const auto packet = ffmpeg::make_packet(); demuxer.read(*packet);) continue;
            return demuxer.check().met_damage();
        } catch (const Error&) {
            return false; // It is of a kind that only GStreamer reads.
        }
    });
}

class GstreamerFile final : public Source {
public:
    GstreamerFile(const std::string& uri, const std::string& expanded,
                  const DeviceResources& resources)
        : uri_(uri), elements_(expanded.substr(gst::scheme.size())), importer_(resources),
          pipeline_(gst::with_conversion(elements_), hide_secrets(expanded, uri) != expanded) {
        pipeline_.start(false);
        first_ = decode_next();
        if (!first_) throw InputError("{}", failure_.value_or("the pipeline gives no frame"));
        const auto& layout = first_->image.layout;
        info_.description =
            formatted("GStreamer, {} {}x{}", reader_->description(), layout.width, layout.height);
    }

    [[nodiscard]] const SourceInfo& info() const override { return info_; }

    std::optional<SourceFrame> read() override {
        if (first_) return std::exchange(first_, std::nullopt);
        if (auto frame = decode_next()) return frame;
        if (!failure_ && !names_an_incomplete_file(elements_)) return std::nullopt;
        throw IncompleteSource(
            "{}: {}; {} could be read", without_credentials(uri_),
            hide_secrets(failure_.value_or("the video is damaged or cut short"), uri_),
            counted(delivered_, "frame"));
    }

    void skip(std::int64_t count, double /*time*/) override {
        if (count > 0) first_.reset();
        while (std::cmp_less(delivered_, count) && next_frame() != nullptr) continue;
    }

private:
    std::optional<SourceFrame> decode_next() {
        auto* frame = next_frame();
        if (frame == nullptr) return std::nullopt;
        return SourceFrame{.image = importer_.import_frame(*frame, {}), .time = time_};
    }

    AVFrame* next_frame() {
        auto* frame = deinterlacer_.receive();
        for (; frame == nullptr && !ended_; frame = deinterlacer_.receive()) {
            auto* pulled = pull();
            ended_ = pulled == nullptr;
            deinterlacer_.send(pulled);
        }
        if (frame == nullptr) return nullptr;
        if (delivered_++ == 0) clock_ = FrameClock(nanoseconds_a_second, info_.frame_rate);
        time_ = clock_.next(timestamp_of(*frame));
        return frame;
    }

    /// Null at the end, and after a failure.
    AVFrame* pull() {
        try {
            reader_->release();
            const auto sample =
                gst::await_sample(pipeline_, watchdog_, Watchdog::Step::first_frame);
            if (!sample) return nullptr;
            const auto& api = pipeline_.api();
            if (delivered_ == 0) {
                const auto rate = gst::video_info_of(api, sample.get()).frame_rate;
                if (rate[0] > 0 && rate[1] > 0) info_.frame_rate = av_q2d({rate[0], rate[1]});
            }
            auto& frame = reader_->read(sample.get());
            if (const auto time = gst::nanoseconds_of(api, sample.get())) {
                frame.best_effort_timestamp = static_cast<std::int64_t>(*time);
            }
            return &frame;
        } catch (const Error& error) {
            failure_ = error.what();
            return nullptr;
        }
    }

    std::string uri_;
    std::string elements_;
    FrameImporter importer_;
    /// Ends a pipeline that has stalled.
    Watchdog watchdog_;
    gst::Pipeline pipeline_;
    std::unique_ptr<gst::SampleReader> reader_ = gst::make_host_reader(pipeline_.api());
    Deinterlacer deinterlacer_;
    SourceInfo info_;
    FrameClock clock_{nanoseconds_a_second, info_.frame_rate};
    std::optional<SourceFrame> first_;
    std::uint64_t delivered_ = 0;
    /// Of the last frame that was delivered.
    double time_ = 0;
    bool ended_ = false;
    std::optional<std::string> failure_;
};

} // namespace

bool is_gstreamer_file(std::string_view uri) {
    if (!uri.starts_with(gst::scheme)) return false;
    bool reads_files = false;
    for (const auto& word : words_of(uri.substr(gst::scheme.size()))) {
        const bool names_source =
            word.starts_with("uri=") ||
            (word.ends_with("src") && word.find_first_of("=.") == std::string::npos);
        if (!names_source) continue;
        reads_files =
            word.starts_with("uri=file:") || word.ends_with("filesrc") || word == "splitmuxsrc";
        if (!reads_files) return false;
    }
    return reads_files;
}

std::unique_ptr<Source> open_gstreamer_file(const std::string& uri,
                                            const DeviceResources& resources) {
    try {
        return std::make_unique<GstreamerFile>(uri, expand_secrets(uri), resources);
    } catch (const Error& error) {
        throw InputError("{}: {}", without_credentials(uri), hide_secrets(error.what(), uri));
    }
}

} // namespace kernhost
