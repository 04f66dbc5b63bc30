// Runs the shipped detector on a video, and prints each record:  detect [SOURCE [MODEL]]
#include <kernhost/kernhost.hpp>

#include <iostream>

int main(int argc, char** argv) try {
    kh::Options options{{"source", argc > 1 ? argv[1] : "scene:"}};
    if (argc > 2) options.emplace_back("model", argv[2]);

    kh::Pipeline pipeline("detect", options);
    pipeline.run([](std::string_view record) { std::cout << record << '\n'; });
    return 0;
} catch (const kh::Error& error) {
    std::cerr << error.what() << '\n';
    return error.status();
}
