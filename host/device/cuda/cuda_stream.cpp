#include "device/cuda/cuda_stream.hpp"

#include "device/cuda/cuda_graph.hpp"
#include "device/cuda/cuda_module.hpp"

#include <mutex>

namespace kernhost::cuda {
namespace {

constexpr unsigned non_blocking = 1;
constexpr unsigned no_timing = 2;
constexpr std::string_view waiting = "running kernels";
constexpr std::string_view ordering = "ordering streams";

class CudaEvent final : public Event {
public:
    explicit CudaEvent(SharedContext context) : event_(std::move(context)) {
        const auto& driver = event_.driver();
        driver.check(driver.cuEventCreate(event_.out(), no_timing), "making an event");
    }

    void synchronize() override {
        const auto& driver = event_.driver();
        driver.check(driver.cuEventSynchronize(event_.get()), waiting);
    }

    [[nodiscard]] bool passed() const override {
        const auto& driver = event_.driver();
        const auto result = driver.cuEventQuery(event_.get());
        if (result != error_not_ready) driver.check(result, waiting);
        return result == success;
    }

    [[nodiscard]] EventHandle handle() const { return event_.get(); }

private:
    Owned<EventHandle, &Driver::cuEventDestroy_v2> event_;
};

class CudaStream final : public Stream {
public:
    CudaStream(const SharedContext& context, std::optional<std::uintptr_t> borrowed)
        : owned_(context), handle_(reinterpret_cast<StreamHandle>(borrowed.value_or(0))),
          join_(context) {
        if (borrowed) return;
        const auto& driver = owned_.driver();
        driver.check(driver.cuStreamCreate(owned_.out(), non_blocking), "making a stream");
        handle_ = owned_.get();
    }

    [[nodiscard]] std::uintptr_t handle() const override {
        return reinterpret_cast<std::uintptr_t>(handle_);
    }

    void submit(const Command& command) override {
        std::visit([&](const auto& work) { enqueue(owned_.driver(), work); }, command);
    }

    void submit(Graph& graph) override {
        const auto& driver = owned_.driver();
        driver.check(driver.cuGraphLaunch(static_cast<CudaGraph&>(graph).handle(), handle_),
                     "launching a graph");
    }

    void record(Event& event) override {
        const auto& driver = owned_.driver();
        driver.check(driver.cuEventRecord(static_cast<CudaEvent&>(event).handle(), handle_),
                     ordering);
    }

    void wait(Event& event) override {
        const auto& driver = owned_.driver();
        driver.check(driver.cuStreamWaitEvent(handle_, static_cast<CudaEvent&>(event).handle(), 0),
                     ordering);
    }

    void wait(Stream& other) override {
        if (other.handle() == handle()) return;
        const std::scoped_lock lock(join_mutex_);
        other.record(join_);
        wait(join_);
    }

    void synchronize() override {
        const auto& driver = owned_.driver();
        driver.check(driver.cuStreamSynchronize(handle_), waiting);
    }

private:
    void enqueue(const Driver& driver, const Launch& launch) {
        const DriverLaunch prepared(launch);
        const auto& [function, grid, block, shared_bytes, parameters, extra] = prepared.params();
        driver.check(driver.cuLaunchKernel(function, grid.x, grid.y, grid.z, block.x, block.y,
                                           block.z, shared_bytes, handle_, parameters, extra),
                     "launching a kernel");
    }

    void enqueue(const Driver& driver, const Copy& copy) {
        if (copy.rows == 1) {
            driver.check(
                driver.cuMemcpyAsync(copy.destination, copy.source, copy.row_bytes, handle_),
                "copying");
            return;
        }
        const Copy2DParams params{
            .source = {.device = copy.source, .pitch = copy.source_pitch},
            .destination = {.device = copy.destination, .pitch = copy.destination_pitch},
            .row_bytes = copy.row_bytes,
            .rows = copy.rows};
        driver.check(driver.cuMemcpy2DAsync_v2(&params, handle_), "copying");
    }

    void enqueue(const Driver& driver, const Fill& fill) {
        driver.check(driver.cuMemsetD8Async(fill.destination, fill.value, fill.bytes, handle_),
                     "filling memory");
    }

    Owned<StreamHandle, &Driver::cuStreamDestroy_v2> owned_;
    StreamHandle handle_;
    std::mutex join_mutex_;
    CudaEvent join_;
};

} // namespace

std::unique_ptr<Event> make_cuda_event(SharedContext context) {
    return std::make_unique<CudaEvent>(std::move(context));
}

std::shared_ptr<Stream> make_cuda_stream(const SharedContext& context,
                                         std::optional<std::uintptr_t> borrowed) {
    return std::make_shared<CudaStream>(context, borrowed);
}

} // namespace kernhost::cuda
