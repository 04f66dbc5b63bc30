// Stands for an application's own CUDA code. It opens the driver by name, so that this sample
// builds with no toolkit, and it uses plain memory where there is no GPU.
#pragma once

#include <dlfcn.h>

#include <cstdlib>
#include <cstring>
#include <memory>
#include <stdexcept>
#include <string>

class Device {
public:
    /// It heeds kernhost's own two variables, so that both sides agree.
    Device() {
        const char* wanted = std::getenv("KERNHOST_DEVICE");
        const char* library = std::getenv("KERNHOST_CUDA_DRIVER");
        if (wanted != nullptr && std::strcmp(wanted, "cpu") == 0) return;
        driver_ = dlopen(library != nullptr ? library : "libcuda.so.1", RTLD_NOW);
        if (driver_ != nullptr && status_of("cuInit", 0U) != 0) driver_ = nullptr;
        if (driver_ == nullptr) return;
        int gpu = 0;
        void* context = nullptr;
        call("cuDeviceGet", &gpu, 0);
        call("cuDevicePrimaryCtxRetain", &context, gpu); // The CUDA runtime's, and kernhost's.
        call("cuCtxSetCurrent", context);
        call("cuStreamCreate", &stream_, 1U);
    }
    Device(const Device&) = delete;
    Device& operator=(const Device&) = delete;
    ~Device() {
        if (driver_ != nullptr) status_of("cuStreamDestroy_v2", stream_);
    }

    [[nodiscard]] std::string name() const { return driver_ != nullptr ? "cuda:0" : "cpu"; }
    [[nodiscard]] void* stream() const { return stream_; }

    [[nodiscard]] std::shared_ptr<void> allocate(std::size_t bytes) const {
        if (driver_ == nullptr) return {std::malloc(bytes), std::free};
        void* memory = nullptr;
        call("cuMemAlloc_v2", &memory, bytes);
        return {memory, [this](void* unused) { status_of("cuMemFree_v2", unused); }};
    }

    /// Queues a copy between any two of host and device memory.
    void copy(void* to, const void* from, std::size_t bytes, void* on_stream) const {
        if (driver_ == nullptr) {
            std::memcpy(to, from, bytes);
        } else {
            call("cuMemcpyAsync", to, from, bytes, on_stream);
        }
    }

    void wait() const {
        if (driver_ != nullptr) call("cuStreamSynchronize", stream_);
    }

private:
    template <class... Arguments>
    int status_of(const char* name, Arguments... arguments) const { // NOLINT(*-nodiscard)
        auto* function = reinterpret_cast<int (*)(Arguments...)>(dlsym(driver_, name));
        return function != nullptr ? function(arguments...) : -1;
    }

    template <class... Arguments> void call(const char* name, Arguments... arguments) const {
        if (const int status = status_of(name, arguments...); status != 0) {
            throw std::runtime_error(std::string(name) + " failed with " + std::to_string(status));
        }
    }

    void* driver_ = nullptr;
    void* stream_ = nullptr;
};
