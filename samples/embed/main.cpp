// Runs the shipped detector from a C++ program, and prints each record.
//
//   c++ -std=c++17 main.cpp -I RUNTIME/include -L RUNTIME/lib -Wl,-rpath,RUNTIME/lib -lkernhost
//   ./a.out SOURCE [MODEL]
//
// RUNTIME is build/runtime in a checkout.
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
