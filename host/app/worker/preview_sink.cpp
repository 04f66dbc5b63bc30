#include "app/worker/preview_sink.hpp"

#include "app/messages.hpp"
#include "core/log.hpp"
#include "media/encode/picture_encoder.hpp"

namespace kernhost {
namespace {

class PreviewSink final : public Sink {
public:
    explicit PreviewSink(Channel& channel) : channel_(channel) {}

    void start(std::span<const SourceSummary> /*sources*/) override {
        thread_ = std::jthread(std::bind_front(&PreviewSink::encode_latest, this));
    }

    void write(const FrameResult& result) override {
        if (!result.wants_preview || !result.picture) return;
        const std::scoped_lock lock(mutex_);
        latest_.insert_or_assign(result.source, *result.picture);
        arrived_.notify_one();
    }

    void finish() override { thread_ = {}; }

private:
    void encode_latest(const std::stop_token& stop) {
        PictureEncoder encoder;
        std::unique_lock lock(mutex_);
        while (arrived_.wait(lock, stop, [&] { return !latest_.empty(); })) {
            const auto pictures = std::exchange(latest_, {});
            lock.unlock();
            for (const auto& [source, picture] : pictures) {
                try {
                    channel_.send(
                        encode(PreviewPicture{source, encoder.encode(picture, PictureKind::jpeg)}));
                } catch (const std::exception& error) {
                    log::debug("no preview: {}", std::string_view(error.what()));
                }
            }
            lock.lock();
        }
    }

    Channel& channel_;
    std::mutex mutex_;
    std::condition_variable_any arrived_;
    BySource<Image> latest_;
    std::jthread thread_;
};

} // namespace

std::unique_ptr<Sink> make_preview_sink(Channel& channel) {
    return std::make_unique<PreviewSink>(channel);
}

} // namespace kernhost
