#include "device/cpu/cpu_device.hpp"
#include "device/memory_pool.hpp"

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators_range.hpp>

#include <random>
#include <set>

using namespace kernhost;

namespace {

using Log = std::vector<std::string>;

/// Notes who waits for whom, which the cpu device's own streams have no need to do.
class NotingStream final : public Stream {
public:
    NotingStream(std::string name, Log& log) : name_(std::move(name)), log_(log) {}

    [[nodiscard]] std::uintptr_t handle() const override { return 0; }
    void submit(const Command& /*command*/) override {}
    void submit(Graph& /*graph*/) override {}
    void record(Event& /*event*/) override {}
    void wait(Event& /*event*/) override {}
    void wait(Stream& other) override {
        log_.push_back(name_ + " after " + dynamic_cast<NotingStream&>(other).name_);
    }
    void synchronize() override { log_.push_back("host after " + name_); }
    [[nodiscard]] bool idle() const override { return false; }

private:
    std::string name_;
    Log& log_;
};

struct Streams {
    Log log;
    std::shared_ptr<Stream> a = std::make_shared<NotingStream>("a", log);
    std::shared_ptr<Stream> b = std::make_shared<NotingStream>("b", log);
    std::shared_ptr<Stream> c = std::make_shared<NotingStream>("c", log);
    DeviceResources resources{make_cpu_device()};
    std::shared_ptr<Buffer> buffer = resources.memory->allocate(1000);
};

} // namespace

TEST_CASE_METHOD(Streams, "readers wait once for the writer, and not for each other") {
    buffer->begin_use(a, Access::write);
    for (const auto& reader : {a, b, c, b, c}) buffer->begin_use(reader, Access::read);
    CHECK(log == Log{"b after a", "c after a"});
}

TEST_CASE_METHOD(Streams, "a writer waits for every reader") {
    buffer->begin_use(a, Access::read);
    buffer->begin_use(b, Access::read);
    buffer->begin_use(c, Access::write);
    buffer->wait();
    CHECK(log == Log{"c after a", "c after b", "host after c"});
}

TEST_CASE_METHOD(Streams, "a peer and its buffer's users take turns") {
    buffer->begin_use(a, Access::write);
    buffer->share_with(b);
    buffer->begin_use(a, Access::read);
    buffer->end_use(*a);
    CHECK(log.front() == "b after a");
    CHECK(log.at(1) == "a after b");
    CHECK(log.back() == "b after a");
}

TEST_CASE_METHOD(Streams, "recycled memory is fenced against its last owner's peer") {
    const auto address = buffer->address();
    buffer->share_with(a);
    buffer.reset();
    buffer = resources.memory->allocate(990);
    buffer->begin_use(b, Access::write);
    buffer->end_use(*b);
    CHECK(buffer->address() == address);
    CHECK(log == Log{"b after a"});
}

TEST_CASE_METHOD(Streams, "a settled buffer waits for nothing") {
    buffer->begin_use(a, Access::write);
    buffer->settle();
    buffer->begin_use(b, Access::write);
    CHECK(log.empty());
}

TEST_CASE_METHOD(Streams,
                 "in any order of uses, each follows all earlier ones that it conflicts with") {
    std::mt19937 random(GENERATE(range(0U, 40U)));
    const std::array streams{a, b, c};
    std::array<std::set<std::size_t>, 3> follows;
    std::vector<Access> uses;
    for (std::size_t user = 0; uses.size() < 40; log.clear()) {
        if (random() % 2 == 0) user = random() % streams.size();
        const auto access = random() % 4 == 0 ? Access::write : Access::read;
        buffer->begin_use(streams.at(user), access);
        for (const auto& wait : log) {
            const auto& awaited = follows.at(wait.back() - 'a');
            follows.at(user).insert(awaited.begin(), awaited.end());
        }
        for (std::size_t earlier = 0; earlier < uses.size(); ++earlier) {
            const bool conflicts = access == Access::write || uses[earlier] == Access::write;
            if (conflicts && !follows.at(user).contains(earlier)) FAIL("use " << uses.size());
        }
        follows.at(user).insert(uses.size());
        uses.push_back(access);
    }
    SUCCEED();
}
