#include "device/cpu/cpu_device.hpp"

#include "core/error.hpp"
#include "device/cpu/cpu_module.hpp"
#include "device/cpu/executor.hpp"

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <mutex>

namespace kernhost::cpu {
namespace {

constexpr std::size_t memory_alignment = 256;

class CpuEvent final : public Event {
public:
    void synchronize() override {}
    [[nodiscard]] bool passed() const override { return true; }
};

class CpuGraph final : public Graph {
public:
    explicit CpuGraph(std::span<const Command> commands)
        : commands_(commands.begin(), commands.end()) {
        for (const auto& command : commands_) {
            if (const auto* launch = std::get_if<Launch>(&command)) checked_kernel(*launch);
        }
    }

    void set_arguments(std::size_t index, std::span<const std::byte> arguments) override {
        const std::scoped_lock lock(mutex_);
        auto* launch = index < commands_.size() ? std::get_if<Launch>(&commands_[index]) : nullptr;
        if (launch == nullptr) throw Error("command {} of the graph is not a launch", index);
        if (arguments.size() != launch->arguments.size()) {
            throw Error("launch {} of the graph takes {} bytes of arguments, but was given {}",
                        index, launch->arguments.size(), arguments.size());
        }
        std::ranges::copy(arguments, launch->arguments.begin());
    }

    void run(Executor& executor) {
        const std::scoped_lock lock(mutex_);
        for (const auto& command : commands_) executor.run(command);
    }

private:
    std::mutex mutex_;
    std::vector<Command> commands_;
};

/// Nothing is ever pending, so there is nothing to wait for.
class CpuStream final : public Stream {
public:
    explicit CpuStream(std::shared_ptr<Executor> executor) : executor_(std::move(executor)) {}

    [[nodiscard]] std::uintptr_t handle() const override { return 0; }
    void submit(const Command& command) override { executor_->run(command); }
    void submit(Graph& graph) override {
        auto* ours = dynamic_cast<CpuGraph*>(&graph);
        if (ours == nullptr) throw Error("cannot run a graph that is not on the cpu device");
        ours->run(*executor_);
    }
    void record(Event& /*event*/) override {}
    void wait(Event& /*event*/) override {}
    void wait(Stream& /*other*/) override {}
    void synchronize() override {}

private:
    std::shared_ptr<Executor> executor_;
};

std::string processor_name() {
    std::ifstream description("/proc/cpuinfo");
    for (std::string line; std::getline(description, line);) {
        if (line.starts_with("model name")) {
            return std::string(trimmed(std::string_view(line).substr(line.find(':') + 1)));
        }
    }
    return "CPU";
}

class CpuDevice final : public Device {
public:
    [[nodiscard]] const DeviceInfo& info() const override { return info_; }

    std::shared_ptr<void> allocate(MemoryKind /*kind*/, std::size_t bytes) override {
        void* memory = nullptr;
        if (posix_memalign(&memory, memory_alignment, std::max<std::size_t>(bytes, 1)) != 0) {
            throw Error("out of memory: cannot allocate {} bytes on the cpu device", bytes);
        }
        return {memory, std::free};
    }

    std::shared_ptr<Stream> make_stream() override {
        return std::make_shared<CpuStream>(executor_);
    }
    std::shared_ptr<Stream> borrow_stream(std::uintptr_t /*handle*/) override {
        return make_stream();
    }
    std::unique_ptr<Event> make_event() override { return std::make_unique<CpuEvent>(); }
    std::unique_ptr<Graph> make_graph(std::span<const Command> commands) override {
        return std::make_unique<CpuGraph>(commands);
    }
    std::shared_ptr<Module> load_module(std::string_view image) override {
        return cpu::load_module(image);
    }
    void synchronize() override {}
    void bind_thread() override {}

private:
    DeviceInfo info_{.kind = DeviceKind::cpu,
                     .name = processor_name(),
                     .architecture = kernhost_abi::architecture};
    std::shared_ptr<Executor> executor_ = std::make_shared<Executor>();
};

} // namespace
} // namespace kernhost::cpu

namespace kernhost {

std::shared_ptr<Device> make_cpu_device() { return std::make_shared<cpu::CpuDevice>(); }

} // namespace kernhost
