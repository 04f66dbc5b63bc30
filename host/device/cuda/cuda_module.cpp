#include "device/cuda/cuda_module.hpp"

#include "device/device_error.hpp"

#include <atomic>
#include <mutex>
#include <utility>

namespace kernhost::cuda {
namespace {

constexpr int attribute_max_threads = 0;
constexpr int attribute_max_dynamic_shared = 8;

using OwnedModule = Owned<ModuleHandle, &Driver::cuModuleUnload>;

class CudaKernel final : public Kernel {
public:
    CudaKernel(std::shared_ptr<OwnedModule> module, const std::string& symbol)
        : module_(std::move(module)) {
        const auto& driver = module_->driver();
        const auto action = formatted("loading the kernel {}", symbol);
        driver.check(driver.cuModuleGetFunction(&function_, module_->get(), symbol.c_str()),
                     action);
        driver.check(driver.cuFuncGetAttribute(&max_threads_, attribute_max_threads, function_),
                     action);
        int shared = 0;
        driver.check(driver.cuFuncGetAttribute(&shared, attribute_max_dynamic_shared, function_),
                     action);
        allowed_shared_ = shared;
    }

    [[nodiscard]] unsigned max_threads_per_block() const override {
        return static_cast<unsigned>(max_threads_);
    }

    [[nodiscard]] int attribute(int attribute) const override {
        int value = 0;
        const auto& driver = module_->driver();
        driver.check(driver.cuFuncGetAttribute(&value, attribute, function_), "asking a kernel");
        return value;
    }

    void set_attribute(int attribute, int value) const override {
        const auto& driver = module_->driver();
        const std::scoped_lock lock(tuning_);
        driver.check(driver.cuFuncSetAttribute(function_, attribute, value), "tuning a kernel");
        if (attribute == attribute_max_dynamic_shared) allowed_shared_ = value;
    }

    void prefer_cache(int preference) const override {
        const auto& driver = module_->driver();
        driver.check(driver.cuFuncSetCacheConfig(function_, preference), "tuning a kernel");
    }

    [[nodiscard]] std::optional<std::vector<ParameterPlace>> parameter_places() const override {
        const auto& driver = module_->driver();
        if (driver.cuFuncGetParamInfo == nullptr) return std::nullopt;
        std::vector<ParameterPlace> places;
        ParameterPlace place;
        Result result = success;
        while ((result = driver.cuFuncGetParamInfo(function_, places.size(), &place.offset,
                                                   &place.size)) == success) {
            places.push_back(place);
        }
        // The only way to learn the count is to ask for one too many.
        return result == status::invalid_value ? std::optional(places) : std::nullopt;
    }

    /// More than 48 KB of shared memory has to be asked for. Launches only ever raise the limit,
    /// since another thread's launch, or a graph, may depend on it.
    [[nodiscard]] FunctionHandle function_for(unsigned shared_bytes) const {
        const auto fits = [&] { return std::cmp_less_equal(shared_bytes, allowed_shared_.load()); };
        if (fits()) return function_;
        const std::scoped_lock lock(tuning_);
        if (fits()) return function_;
        const auto& driver = module_->driver();
        const auto bytes = static_cast<int>(shared_bytes);
        driver.check(driver.cuFuncSetAttribute(function_, attribute_max_dynamic_shared, bytes),
                     formatted("giving a block {} bytes of shared memory", bytes));
        allowed_shared_ = bytes;
        return function_;
    }

private:
    std::shared_ptr<OwnedModule> module_;
    FunctionHandle function_ = nullptr;
    int max_threads_ = 0;
    mutable std::mutex tuning_;
    mutable std::atomic<int> allowed_shared_ = 0;
};

class CudaModule final : public Module {
public:
    CudaModule(SharedContext context, std::string_view image)
        : module_(std::make_shared<OwnedModule>(std::move(context))) {
        const std::string terminated(image); // PTX is read up to a zero byte.
        const auto& driver = module_->driver();
        driver.check(driver.cuModuleLoadData(module_->out(), terminated.c_str()),
                     "loading compiled kernels");
    }

    std::shared_ptr<const Kernel> kernel(const std::string& symbol) override {
        return std::make_shared<CudaKernel>(module_, symbol);
    }

    std::optional<GlobalVariable> global(const std::string& name) override {
        GlobalVariable variable;
        const auto& driver = module_->driver();
        const auto result = driver.cuModuleGetGlobal_v2(&variable.address, &variable.bytes,
                                                        module_->get(), name.c_str());
        if (result == error_not_found) return std::nullopt;
        driver.check(result, "looking for a global variable");
        return variable;
    }

private:
    std::shared_ptr<OwnedModule> module_;
};

void* marker(std::uintptr_t value) { return reinterpret_cast<void*>(value); }

} // namespace

std::shared_ptr<Module> load_cuda_module(SharedContext context, std::string_view image) {
    return std::make_shared<CudaModule>(std::move(context), image);
}

DriverLaunch::DriverLaunch(const Launch& launch)
    : argument_bytes_(launch.arguments.size()),
      // CU_LAUNCH_PARAM_BUFFER_POINTER, CU_LAUNCH_PARAM_BUFFER_SIZE and the end mark.
      extra_{marker(1), const_cast<std::byte*>(launch.arguments.data()), marker(2),
             &argument_bytes_, nullptr},
      params_{.function =
                  static_cast<const CudaKernel&>(*launch.kernel).function_for(launch.shared_bytes),
              .grid = launch.grid,
              .block = launch.block,
              .shared_bytes = launch.shared_bytes,
              .extra = argument_bytes_ > 0 ? extra_.data() : nullptr} {}

} // namespace kernhost::cuda
