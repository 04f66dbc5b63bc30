// A program that embeds kernhost, with one function for each case. It uses only the installed
// headers, so tests/python/test_embedding.py can build it with the system's compiler.
#pragma once

#include <kernhost/kernhost.hpp>

#include <atomic>
#include <map>
#include <thread>

#define CHECK(condition) check((condition), #condition, __FILE__, __LINE__)
#define CHECK_HAS(text, part) check_has((text), (part), __FILE__, __LINE__)
#define CHECK_THROWS(expression, part) CHECK_HAS(failure_of([&] { expression; }), part)
#define CASE(name)                                                                                 \
    void name();                                                                                   \
    const bool name##_is_listed = add_case(#name, name);                                           \
    void name()

bool add_case(const char* name, void (*function)());
/// These end the process, so that they work on any thread and inside any callback.
void check(bool holds, const std::string& text, const char* file, int line);
void check_has(std::string_view text, std::string_view part, const char* file, int line);
/// The message of the exception that `work` throws.
std::string failure_of(const std::function<void()>& work);

/// Replaces a file in the current folder. A script gets its import line.
std::string write(const std::string& name, const std::string& text);
/// The number after `"key":`.
long long number_in(std::string_view json, const std::string& key);
bool on_gpu(kh::Pipeline& pipeline);

/// A gray picture in host memory.
struct Picture {
    static constexpr int width = 16;
    static constexpr int height = 8;

    explicit Picture(unsigned char level = 0) : pixels(std::size_t{width} * height, level) {}
    kh::Frame frame() { return {pixels.data(), width, height, KH_GRAY}; }

    std::vector<unsigned char> pixels;
};

/// Pushes a picture of that level, and returns its record.
std::string record_of(kh::Pipeline& pipeline, unsigned char level = 0);

/// A script whose static stage adds `amount` times `factor` to each pixel, and reports both.
std::string adding_script(int factor);
