// Prints how many frames a second FFmpeg decodes on NVDEC, with nothing of kernhost's in the way.
// The frames are counted over all the decoders, which share a context, in equal windows.
// usage: bare_decoder VIDEO FIRST_TIMED_FRAME LAST_FRAME DECODERS WINDOWS

extern "C" {
#include <libavcodec/avcodec.h>
#include <libavformat/avformat.h>
}

#include <atomic>
#include <chrono>
#include <iostream>
#include <string>
#include <thread>
#include <vector>

namespace {

void require(bool condition, const char* what) {
    if (condition) return;
    std::cerr << "bare_decoder: " << what << '\n';
    std::exit(1);
}

/// Calls `on_frame` for each frame, until that returns false.
void decode(const char* video, AVBufferRef* device, const auto& on_frame) {
    AVFormatContext* input = nullptr;
    require(avformat_open_input(&input, video, nullptr, nullptr) == 0, "cannot open the video");
    avformat_find_stream_info(input, nullptr);
    const AVCodec* decoder = nullptr;
    const int stream = av_find_best_stream(input, AVMEDIA_TYPE_VIDEO, -1, -1, &decoder, 0);
    require(stream >= 0, "no video stream");
    AVCodecContext* codec = avcodec_alloc_context3(decoder);
    avcodec_parameters_to_context(codec, input->streams[stream]->codecpar);
    codec->hw_device_ctx = av_buffer_ref(device);
    require(avcodec_open2(codec, decoder, nullptr) == 0, "cannot open the decoder");

    AVPacket* packet = av_packet_alloc();
    AVFrame* frame = av_frame_alloc();
    while (true) {
        if (avcodec_receive_frame(codec, frame) == 0) {
            require(frame->format == AV_PIX_FMT_CUDA, "the video was not decoded on NVDEC");
            if (!on_frame()) return;
            continue;
        }
        require(av_read_frame(input, packet) == 0, "the video is too short");
        if (packet->stream_index == stream) avcodec_send_packet(codec, packet);
        av_packet_unref(packet);
    }
}

} // namespace

int main(int argc, char** argv) {
    require(argc == 6, "usage: bare_decoder VIDEO FIRST_TIMED_FRAME LAST_FRAME DECODERS WINDOWS");
    const int first = std::stoi(argv[2]);
    const int last = std::stoi(argv[3]);
    AVBufferRef* device = nullptr;
    require(av_hwdevice_ctx_create(&device, AV_HWDEVICE_TYPE_CUDA, nullptr, nullptr, 0) == 0,
            "no GPU");

    std::atomic<int> frames = 0;
    std::vector<std::chrono::steady_clock::time_point> times(last + 1);
    const auto count_frame = [&] {
        const int count = ++frames;
        if (count <= last) times[count] = std::chrono::steady_clock::now();
        return count < last;
    };
    std::vector<std::jthread> decoders(std::stoi(argv[4]));
    for (auto& decoder : decoders)
        decoder = std::jthread([&] { decode(argv[1], device, count_frame); });
    decoders.clear();
    const int window = (last - first) / std::stoi(argv[5]);
    for (int start = first; start + window <= last; start += window) {
        const std::chrono::duration<double> took = times[start + window] - times[start];
        std::cout << window / took.count() << '\n';
    }
}
