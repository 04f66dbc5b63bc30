#include "core/core_handover.hpp"

#include <catch2/catch_test_macros.hpp>

#include <thread>

namespace kernhost {
namespace {

int cores_allowed() {
    cpu_set_t allowed;
    sched_getaffinity(0, sizeof allowed, &allowed);
    return CPU_COUNT(&allowed);
}

TEST_CASE("a sleeper is held to its waker's core, and only until it wakes") {
    const int usual = cores_allowed();
    if (usual < 2) SKIP("it needs two cores");
    CoreHandover handover;
    const auto offer_elsewhere = [&] { std::thread([&] { handover.offer(); }).join(); };

    handover.during([&] {
        offer_elsewhere();
        offer_elsewhere(); // This one must not take the single core for the sleeper's own.
        CHECK(cores_allowed() == 1);
    });
    CHECK(cores_allowed() == usual);
    offer_elsewhere();
    CHECK(cores_allowed() == usual);
}

} // namespace
} // namespace kernhost
