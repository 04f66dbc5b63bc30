#include "device/cuda/cuda_device.hpp"

#include "core/text.hpp"
#include "device/cuda/cuda_graph.hpp"
#include "device/cuda/cuda_module.hpp"
#include "device/cuda/cuda_stream.hpp"
#include "device/device_error.hpp"

namespace kernhost {
namespace cuda {
namespace {

constexpr unsigned portable_and_mapped = 3;
constexpr unsigned attached_globally = 1;
constexpr int pointer_memory_type = 2;
constexpr std::string_view asking = "answering a query";

class CudaDevice final : public Device {
public:
    explicit CudaDevice(SharedContext context) : context_(std::move(context)) {}

    [[nodiscard]] const SharedContext& context() const { return context_; }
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
        driver.check(kind == MemoryKind::managed
                         ? driver.cuMemAllocManaged(memory->out(), bytes, attached_globally)
                         : driver.cuMemAlloc_v2(memory->out(), bytes),
                     formatted("allocating {} bytes", bytes));
        return {memory, reinterpret_cast<void*>(memory->get())};
    }

    std::shared_ptr<Stream> make_stream() override { return make_cuda_stream(context_, false); }

    std::shared_ptr<Stream> borrow_stream(std::uintptr_t handle) override {
        return borrow_cuda_stream(context_, handle);
    }

    std::unique_ptr<Event> make_event() override { return make_cuda_event(context_, false); }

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

    [[nodiscard]] std::optional<int> attribute(int attribute) const override {
        int device = 0;
        int value = 0;
        const auto& driver = context_->bind();
        driver.check(driver.cuDeviceGet(&device, info().ordinal), asking);
        if (driver.cuDeviceGetAttribute(&value, attribute, device) != success) return std::nullopt;
        return value;
    }

    [[nodiscard]] MemoryAmounts memory_amounts() const override {
        MemoryAmounts amounts;
        const auto& driver = context_->bind();
        driver.check(driver.cuMemGetInfo_v2(&amounts.free, &amounts.total), asking);
        return amounts;
    }

    std::shared_ptr<void> pin(void* memory, std::size_t bytes) override {
        const auto& driver = context_->bind();
        const auto action = formatted("pinning {} bytes", bytes);
        auto pinned = std::make_shared<Owned<void*, &Driver::cuMemHostUnregister>>(context_);
        driver.check(driver.cuMemHostRegister_v2(memory, bytes, portable_and_mapped), action);
        *pinned->out() = memory;
        DevicePtr address = 0;
        driver.check(driver.cuMemHostGetDevicePointer_v2(&address, memory, 0), action);
        return {pinned, reinterpret_cast<void*>(address)};
    }

    [[nodiscard]] bool reaches(DevicePtr address) const override {
        // This form leaves 0 for an unknown address. The one for a single attribute fails instead,
        // which compute-sanitizer would report as the user's error.
        unsigned type = 0;
        int attribute = pointer_memory_type;
        void* answer = &type;
        const auto result =
            context_->bind().cuPointerGetAttributes(1, &attribute, &answer, address);
        return result == success ? type != 0 : result != status::invalid_value;
    }

    std::unique_ptr<Event> make_timed_event() override { return make_cuda_event(context_, true); }

private:
    SharedContext context_;
};

} // namespace

SharedContext context_of(const Device& device) {
    const auto* gpu = dynamic_cast<const CudaDevice*>(&device);
    if (gpu == nullptr) throw Error("the device is not a GPU");
    return gpu->context();
}

} // namespace cuda

std::shared_ptr<Device> make_cuda_device(const LibrarySearch& libraries, int ordinal) {
    return std::make_shared<cuda::CudaDevice>(std::make_shared<cuda::Context>(libraries, ordinal));
}

} // namespace kernhost
