// An application with frames of its own, which checks what comes back:  embed [brighten.py]
#include "device.hpp"

#include <kernhost/kernhost.hpp>

#include <iostream>

namespace {

constexpr int width = 64;
constexpr int height = 48;
constexpr int pixels = width * height;

void expect(bool holds, const std::string& what) {
    if (!holds) throw std::runtime_error("FAILED: " + what);
    std::cout << "ok: " << what << '\n';
}

bool has(std::string_view text, const std::string& part) {
    return text.find(part) != std::string_view::npos;
}

} // namespace

int main(int argc, char** argv) try {
    kh::set_log([](kh_log_level, std::string_view message) { std::clog << message << '\n'; });

    // The application's own memory: a picture, and a mask of its top half.
    const Device device;
    const auto picture = device.allocate(pixels);
    const auto mask = device.allocate(pixels);
    std::vector<unsigned char> on_host(pixels);
    std::fill_n(on_host.begin(), pixels / 2, 1);
    device.copy(mask.get(), on_host.data(), pixels, device.stream());
    device.wait();

    kh::Pipeline pipeline(argc > 1 ? argv[1] : "brighten.py",
                          {{"device", device.name()}, {"input", "gate"}}, kh::Load::later);
    pipeline.lend("mask", kh::Array(mask.get(), {height, width}, "uint8"));
    pipeline.offer("place_of", [](std::string_view arguments) {
        return arguments == R"(["gate"])" ? R"("north wall")" : "null";
    });
    pipeline.add_stage("sample", [&](const kh::StageCall& call) {
        auto* corner = call.make<unsigned char>("report.corner", {1});
        device.copy(corner, call.frame().planes[0], 1, call.frame().stream);
    });

    // Nobody waits for the upload: the pipeline orders its work after the frame's stream.
    std::fill_n(on_host.begin(), pixels, 100);
    device.copy(picture.get(), on_host.data(), pixels, device.stream());
    kh::Frame frame(picture.get(), width, height, KH_GRAY);
    frame.stream = device.stream();
    const std::string record = pipeline.push(frame).get();
    std::cout << record << '\n';

    const auto address = std::to_string(reinterpret_cast<std::uintptr_t>(picture.get()));
    expect(has(record, R"("address":)" + address + ","),
           "the script sees the application's own address on " + pipeline.device());
    expect(has(record, R"("place":"north wall")"), "the script calls the application");
    expect(has(record, R"("corner":120)"), "the C++ stage follows the script's kernel");
    expect(pipeline.call("brighten.masked_pixels") == std::to_string(pixels / 2),
           "the application calls the script, which reads the lent mask");

    pipeline.set("brighten.amount", "5");
    int results = 0;
    pipeline.push(frame,
                  [&](const kh::Result& result) { results += result.error.empty() ? 1 : 0; });
    pipeline.finish();
    device.copy(on_host.data(), picture.get(), pixels, device.stream());
    device.wait();
    expect(results == 1 && on_host.front() == 125 && on_host.back() == 100,
           "both frames were brightened in place, the second by the new param");

    try {
        pipeline.set("brighten.amount", "lots");
        expect(false, "a wrong param is refused");
    } catch (const kh::Error& error) {
        expect(has(error.what(), "takes int"), "a wrong param is an exception");
    }
    return 0;
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
