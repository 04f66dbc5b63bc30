#include "device/cuda/cuda_device.hpp"

#include "core/text.hpp"
#include "device/cuda/cuda_graph.hpp"
#include "device/cuda/cuda_module.hpp"
#include "device/cuda/cuda_stream.hpp"

namespace kernhost {
namespace cuda {
namespace {

constexpr unsigned portable_and_mapped = 3;

class CudaDevice final : public Device {
public:
    explicit CudaDevice(SharedContext context) : context_(std::move(context)) {}

    [[nodiscard]] const DeviceInfo& info() const override { return context_->info(); }

    std::shared_ptr<void> allocate(MemoryKind kind, std::size_t bytes) override {
        const auto& driver = context_->bind();
        if (kind == MemoryKind::pinned) {
            auto memory = std::make_shared<Owned<void*, &Driver::cuMemFreeHost>>(context_);
            driver.check(driver.cuMemHostAlloc(memory->out(), bytes, portable_and_mapped),
                         formatted("allocating {} bytes of pinned memory", bytes));
            return {memory, memory->get()};
        }
        auto memory = std::make_shared<Owned<DevicePtr, &Driver::cuMemFree_v2>>(context_);
        driver.check(driver.cuMemAlloc_v2(memory->out(), bytes),
                     formatted("allocating {} bytes", bytes));
        return {memory, reinterpret_cast<void*>(memory->get())};
    }

    std::shared_ptr<Stream> make_stream() override { return make_cuda_stream(context_); }

    std::shared_ptr<Stream> borrow_stream(std::uintptr_t handle) override {
        return make_cuda_stream(context_, handle);
    }

    std::unique_ptr<Event> make_event() override { return make_cuda_event(context_); }

    std::unique_ptr<Graph> make_graph(std::span<const Command> commands) override {
        return std::make_unique<CudaGraph>(context_, commands);
    }

    std::shared_ptr<Module> load_module(std::string_view image) override {
        return load_cuda_module(context_, image);
    }

    void synchronize() override {
        const auto& driver = context_->bind();
        driver.check(driver.cuCtxSynchronize(), "running kernels");
    }

    void bind_thread() override { context_->bind(); }

private:
    SharedContext context_;
};

} // namespace
} // namespace cuda

std::shared_ptr<Device> make_cuda_device(const LibrarySearch& libraries, int ordinal) {
    return std::make_shared<cuda::CudaDevice>(std::make_shared<cuda::Context>(libraries, ordinal));
}

} // namespace kernhost
