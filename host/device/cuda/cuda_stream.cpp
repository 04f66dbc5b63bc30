#include "device/cuda/cuda_stream.hpp"

#include "device/cuda/cuda_graph.hpp"
#include "device/cuda/cuda_module.hpp"

#include <mutex>

namespace kernhost::cuda {
namespace {

constexpr unsigned non_blocking = 1;
constexpr unsigned no_timing = 2;
constexpr std::string_view waiting = "running kernels";
constexpr std::uintptr_t legacy_handle = 1;
constexpr std::string_view ordering = "ordering streams";

class CudaEvent final : public Event {
public:
    CudaEvent(SharedContext context, unsigned flags) : event_(std::move(context)) {
        const auto& driver = event_.driver();
        driver.check(driver.cuEventCreate(event_.out(), flags), "making an event");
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

    [[nodiscard]] double milliseconds_since(const Event& start) const override {
        float elapsed = 0;
        const auto& driver = event_.driver();
        driver.check(driver.cuEventElapsedTime(
                         &elapsed, static_cast<const CudaEvent&>(start).handle(), handle()),
                     "timing events");
        return elapsed;
    }

    [[nodiscard]] EventHandle handle() const { return event_.get(); }

private:
    Owned<EventHandle, &Driver::cuEventDestroy_v2> event_;
};

class CudaStream final : public Stream {
public:
    CudaStream(const SharedContext& context, std::optional<std::uintptr_t> borrowed, unsigned flags)
        : owned_(context), handle_(reinterpret_cast<StreamHandle>(borrowed.value_or(0))),
          blocking_(!borrowed && flags != non_blocking), join_(context, no_timing) {
        if (borrowed) return;
        const auto& driver = owned_.driver();
        driver.check(driver.cuStreamCreate(owned_.out(), flags), "making a stream");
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
        // These take turns anyway, and an event in the legacy stream would join all blocking ones.
        if (blocking_ && other.handle() == legacy_handle) return;
        if (const auto* ours = dynamic_cast<const CudaStream*>(&other);
            handle() == legacy_handle && ours != nullptr && ours->blocking_) {
            return;
        }
        const std::scoped_lock lock(join_mutex_);
        other.record(join_);
        wait(join_);
    }

    void synchronize() override {
        const auto& driver = owned_.driver();
        driver.check(driver.cuStreamSynchronize(handle_), waiting);
    }

    [[nodiscard]] bool idle() const override {
        const auto& driver = owned_.driver();
        const auto result = driver.cuStreamQuery(handle_);
        if (result != error_not_ready) driver.check(result, waiting);
        return result == success;
    }

private:
    void enqueue(const Driver& driver, const Launch& launch) {
        const DriverLaunch prepared(launch);
        auto [function, grid, block, shared_bytes, parameters, extra] = prepared.params();
        const LaunchConfig config{launch.grid, launch.block, shared_bytes, handle_};
        // The newer call is the quicker by about 0.1 us.
        driver.check(driver.cuLaunchKernelEx != nullptr
                         ? driver.cuLaunchKernelEx(&config, function, parameters, extra)
                         : driver.cuLaunchKernel(function, grid.x, grid.y, grid.z, block.x, block.y,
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
        const auto count = fill.bytes / fill.value_bytes;
        const auto with = [&](auto* set_row, auto* set_rows) {
            driver.check(fill.rows == 1 ? set_row(fill.destination, fill.value, count, handle_)
                                        : set_rows(fill.destination, fill.pitch, fill.value, count,
                                                   fill.rows, handle_),
                         "filling memory");
        };
        if (fill.value_bytes == 1) with(driver.cuMemsetD8Async, driver.cuMemsetD2D8Async);
        if (fill.value_bytes == 2) with(driver.cuMemsetD16Async, driver.cuMemsetD2D16Async);
        if (fill.value_bytes == 4) with(driver.cuMemsetD32Async, driver.cuMemsetD2D32Async);
    }

    Owned<StreamHandle, &Driver::cuStreamDestroy_v2> owned_;
    StreamHandle handle_;
    bool blocking_;
    std::mutex join_mutex_;
    CudaEvent join_;
};

} // namespace

std::unique_ptr<Event> make_cuda_event(SharedContext context, bool timed) {
    return std::make_unique<CudaEvent>(std::move(context), timed ? 0 : no_timing);
}

std::shared_ptr<Stream> make_cuda_stream(const SharedContext& context, bool blocking) {
    return std::make_shared<CudaStream>(context, std::nullopt, blocking ? 0 : non_blocking);
}

std::shared_ptr<Stream> borrow_cuda_stream(const SharedContext& context, std::uintptr_t handle) {
    return std::make_shared<CudaStream>(context, handle, 0);
}

} // namespace kernhost::cuda
