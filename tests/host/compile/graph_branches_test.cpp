// Launch::follows, on both devices.

#include "cpu_test_module.hpp"

#include <array>

namespace kernhost::testing {

TEST_CASE("a graph's branches wait for their own parents, and what comes next for them all") {
    for_each_device([](const DeviceResources& resources) {
        // Slow enough that a follower which did not wait would read a zero.
        const TestModule module(resources, R"(
            __global__ void add(volatile int* values, int to, int one, int other, int rounds) {
                const int sum = values[one] + values[other];
                for (int round = 0; round < rounds; ++round) values[8 + to] = round;
                values[to] = sum;
            })");
        const auto memory = resources.pinned->allocate(16 * sizeof(int));
        const std::span values(reinterpret_cast<int*>(memory->host()), 6);
        std::ranges::fill(values, 0);
        values[0] = 1;
        const auto add = [&](int to, int one, int other, int rounds,
                             std::vector<unsigned> follows) {
            auto launch = module.launch("add", {}, memory->address(), to, one, other, rounds);
            launch.follows = std::move(follows);
            return launch;
        };
        const std::array<Command, 5> commands{add(1, 0, 0, 1000, {}), add(2, 1, 0, 20000, {1}),
                                              add(3, 1, 1, 1000, {2}), add(4, 3, 1, 1, {1, 3}),
                                              add(5, 2, 4, 1, {})};
        const auto graph = resources.device->make_graph(commands);
        module.stream().submit(*graph);
        module.stream().synchronize();
        CHECK(std::vector(values.begin(), values.end()) == std::vector{1, 2, 3, 4, 6, 9});
    });
}

} // namespace kernhost::testing
