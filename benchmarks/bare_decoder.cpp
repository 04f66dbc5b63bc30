// Prints how many frames a second FFmpeg decodes on NVDEC, with nothing of kernhost's in the way.
// usage: bare_decoder VIDEO FIRST_TIMED_FRAME LAST_FRAME

extern "C" {
#include <libavcodec/avcodec.h>
#include <libavformat/avformat.h>
}

#include <chrono>
#include <iostream>
#include <string>

namespace {

void require(bool condition, const char* what) {
    if (condition) return;
    std::cerr << "bare_decoder: " << what << '\n';
    std::exit(1);
}

} // namespace

int main(int argc, char** argv) {
    require(argc == 4, "usage: bare_decoder VIDEO FIRST_TIMED_FRAME LAST_FRAME");
    const int first = std::stoi(argv[2]);
    const int last = std::stoi(argv[3]);

    AVFormatContext* input = nullptr;
    require(avformat_open_input(&input, argv[1], nullptr, nullptr) == 0, "cannot open the video");
    avformat_find_stream_info(input, nullptr);
    const AVCodec* decoder = nullptr;
    const int stream = av_find_best_stream(input, AVMEDIA_TYPE_VIDEO, -1, -1, &decoder, 0);
    require(stream >= 0, "no video stream");
    AVCodecContext* codec = avcodec_alloc_context3(decoder);
    avcodec_parameters_to_context(codec, input->streams[stream]->codecpar);
    require(av_hwdevice_ctx_create(&codec->hw_device_ctx, AV_HWDEVICE_TYPE_CUDA, nullptr, nullptr,
                                   0) == 0,
            "no GPU");
    require(avcodec_open2(codec, decoder, nullptr) == 0, "cannot open the decoder");

    AVPacket* packet = av_packet_alloc();
    AVFrame* frame = av_frame_alloc();
    auto started = std::chrono::steady_clock::now();
    for (int count = 0; count < last;) {
        if (avcodec_receive_frame(codec, frame) == 0) {
            require(frame->format == AV_PIX_FMT_CUDA, "the video was not decoded on NVDEC");
            if (++count == first) started = std::chrono::steady_clock::now();
            continue;
        }
        require(av_read_frame(input, packet) == 0, "the video is too short");
        if (packet->stream_index == stream) avcodec_send_packet(codec, packet);
        av_packet_unref(packet);
    }
    const std::chrono::duration<double> took = std::chrono::steady_clock::now() - started;
    std::cout << (last - first) / took.count() << '\n';
}
