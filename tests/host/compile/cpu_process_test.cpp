// The cpu device and its compiler among threads, processes and environments.

#include "cpu_test_module.hpp"

#include "compile/cpu/cpu_backend.hpp"
#include "core/error.hpp"
#include "device/cpu/cpu_device.hpp"

#include <future>
#include <sys/wait.h>
#include <unistd.h>

using namespace kernhost;
using namespace kernhost::testing;

namespace {

constexpr const char* increment = R"(
    __global__ void add(int* data, int amount) {
        __syncthreads();
        data[blockIdx.x * blockDim.x + threadIdx.x] += amount;
    })";
constexpr LaunchShape shared_shape{.grid = {.x = 64}, .block = {.x = 64}};
constexpr int shared_count = 64 * 64;

/// Runs `body` in a forked child, where it may change the environment. Empty if it returned true.
template <class Body> std::string failure_in_child(const Body& body) {
    const TemporaryFolder folder;
    const auto report = folder.path() / "report";
    const pid_t child = fork();
    if (child == 0) {
        try {
            write_file_atomically(report, body() ? "" : "it returned false");
        } catch (const std::exception& error) {
            write_file_atomically(report, error.what());
        }
        _exit(0);
    }
    waitpid(child, nullptr, 0);
    return read_file(report);
}

std::size_t mapped_modules() {
    const auto lines = split(read_file("/proc/self/maps"), '\n');
    return std::ranges::count_if(
        lines, [](const auto& line) { return line.find("kernhost-module") != std::string::npos; });
}

} // namespace

TEST_CASE("several threads launch on the cpu device at once") {
    const TestModule module(DeviceResources(make_cpu_device()), increment);
    std::vector<std::vector<int>> arrays(4, std::vector<int>(shared_count));
    std::vector<std::future<void>> launchers;
    launchers.reserve(arrays.size());
    for (auto& array : arrays) {
        const Command launch = module.launch("add", shared_shape, array.data(), 1);
        launchers.push_back(std::async(std::launch::async, [&module, launch] {
            for (int i = 0; i < 50; ++i) module.stream().submit(launch);
        }));
    }
    for (auto& launcher : launchers) launcher.get();
    for (const auto& array : arrays) CHECK(array == std::vector<int>(shared_count, 50));
}

TEST_CASE("the cpu device works in a forked child") {
    const TestModule module(DeviceResources(make_cpu_device()), increment);
    std::vector<int> data(shared_count);
    const auto launch = module.launch("add", shared_shape, data.data(), 1);
    module.stream().submit(launch);
    CHECK_THAT(failure_in_child([&] {
                   module.stream().submit(launch);
                   return data == std::vector<int>(shared_count, 2);
               }),
               Catch::Matchers::Equals(""));
}

TEST_CASE("a cpu graph replays its commands with the latest arguments") {
    const DeviceResources resources(make_cpu_device());
    const TestModule module(resources, increment);
    std::vector<int> data(2, -1);
    const std::vector<Command> commands = {
        Fill{.destination = TestModule::address_of(data.data()), .bytes = sizeof(int)},
        module.launch("add", one_block(2), data.data(), 3)};
    const auto graph = resources.device->make_graph(commands);
    module.stream().submit(*graph);
    CHECK(data == std::vector{3, 2});

    const auto arguments = module.launch("add", one_block(2), data.data(), 10).arguments;
    graph->set_arguments(1, arguments);
    module.stream().submit(*graph);
    CHECK(data == std::vector{10, 12});
    CHECK_THROWS_AS(graph->set_arguments(0, arguments), Error);
    CHECK_THROWS_AS(graph->set_arguments(1, {}), Error);
}

TEST_CASE("a cpu module is unloaded with its last kernel") {
    const auto before = mapped_modules();
    auto launch = TestModule(DeviceResources(make_cpu_device()), R"(
        template <class T> __device__ T& cell() { __shared__ T value; return value; }
        __global__ void k() { cell<int>() = 1; __syncthreads(); })")
                      .launch("k", shared_shape);
    make_cpu_device()->make_stream()->submit(launch);
    CHECK(mapped_modules() > before);
    launch.kernel.reset();
    CHECK(mapped_modules() == before);
}

TEST_CASE("the cpu compiler needs no environment, and leaves no files") {
    const TemporaryFolder scratch;
    CHECK_THAT(failure_in_child([&] {
                   clearenv();
                   setenv("TMPDIR", scratch.path().c_str(), 1);
                   return make_cpu_backend()->compile({.text = increment}).kernels.size() == 1;
               }),
               Catch::Matchers::Equals(""));
    CHECK(fs::is_empty(scratch.path()));
}

TEST_CASE("KERNHOST_CXX chooses the compiler, which the identity names without running it") {
    TemporaryFolder folder;
    const auto broken =
        folder.write("broken-c++", "#!/bin/sh\necho no licence; : >\"$0.ran\"; exit 1\n");
    const auto with_compiler = [&](const auto& body) {
        return failure_in_child([&] {
            setenv("KERNHOST_CXX", broken.c_str(), 1);
            return body(*make_cpu_backend());
        });
    };
    const auto names_it = [](CompilerBackend& backend) {
        return backend.identity().find("broken-c++") != std::string::npos;
    };
    CHECK_THAT(with_compiler(names_it), ContainsSubstring("is not a program"));

    fs::permissions(broken, fs::perms::owner_all);
    CHECK_THAT(with_compiler(names_it), Catch::Matchers::Equals(""));
    CHECK_FALSE(fs::exists(folder.path() / "broken-c++.ran"));
    CHECK_THAT(with_compiler([](CompilerBackend& backend) {
                   return backend.compile({.text = increment}).image.empty();
               }),
               ContainsSubstring("broken-c++ failed") && ContainsSubstring("no licence"));
}
