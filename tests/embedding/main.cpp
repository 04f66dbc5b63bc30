// cases [NAME...] runs those cases, or all, in the current folder, where it writes files.
#include "cases.hpp"

#include <cstdio>
#include <fstream>
#include <iostream>

namespace {

std::map<std::string, void (*)()>& cases() {
    static std::map<std::string, void (*)()> all;
    return all;
}

} // namespace

bool add_case(const char* name, void (*function)()) {
    return cases().emplace(name, function).second;
}

void check(bool holds, const std::string& text, const char* file, int line) {
    if (holds) return;
    std::cerr << file << ':' << line << ": failed: " << text << '\n';
    std::_Exit(1);
}

void check_has(std::string_view text, std::string_view part, const char* file, int line) {
    check(text.find(part) != std::string_view::npos,
          "no '" + std::string(part) + "' in: " + std::string(text), file, line);
}

std::string failure_of(const std::function<void()>& work) {
    try {
        work();
    } catch (const std::exception& error) {
        return error.what();
    }
    return "(nothing was thrown)";
}

std::string write(const std::string& name, const std::string& text) {
    const bool is_script = name.substr(name.rfind('.')) == ".py";
    std::ofstream(name + ".new") << (is_script ? "import kernhost as kh" : "") << text;
    CHECK(std::rename((name + ".new").c_str(), name.c_str()) == 0);
    return name;
}

long long number_in(std::string_view json, const std::string& key) {
    const auto mark = '"' + key + "\":";
    CHECK_HAS(json, mark);
    return std::stoll(std::string(json.substr(json.find(mark) + mark.size())));
}

bool on_gpu(kh::Pipeline& pipeline) { return pipeline.device() != "cpu"; }

std::string record_of(kh::Pipeline& pipeline, unsigned char level) {
    Picture picture(level);
    return pipeline.push(picture.frame()).get();
}

std::string adding_script(int factor) {
    return "\nFACTOR = " + std::to_string(factor) + R"py(
kernels = kh.SourceModule("""
__global__ void add(unsigned char* luma, int pitch, int width, int height, int step, int* said) {
    __shared__ int shared_step;  // With a barrier, so that the cpu device uses fibers.
    if (threadIdx.x == 0 && threadIdx.y == 0) shared_step = *said = step;
    __syncthreads();
    if (threadIdx.x < width && threadIdx.y < height) luma[threadIdx.y * pitch + threadIdx.x] += shared_step;
}
""")
@kh.stage(static=True)
def add(frame, amount: int = 1):
    luma, said = frame.planes[0], frame.array("report.step", 1, "int32")
    kernels.add(luma, luma.strides[0], frame.width, frame.height, amount * FACTOR, said,
                block=(16, 8), grid=(1, 1))
def factor():
    return FACTOR
)py";
}

int main(int argc, char** argv) {
    std::vector<std::string> names(argv + 1, argv + argc);
    if (names.empty()) {
        for (const auto& [name, function] : cases()) names.push_back(name);
    }
    for (const auto& name : names) {
        cases().at(name)();
        std::cout << "passed: " << name << std::endl; // NOLINT(performance-avoid-endl)
    }
}
