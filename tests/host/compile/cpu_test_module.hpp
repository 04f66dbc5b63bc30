#pragma once

#include "compile/compiler.hpp"
#include "support/devices.hpp"
#include "support/temporary_folder.hpp"

#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include <algorithm>

namespace kernhost::testing {

using Catch::Matchers::ContainsSubstring;

struct LaunchShape {
    Dim3 grid;
    Dim3 block;
    unsigned shared_bytes = 0;
};

inline LaunchShape one_block(unsigned threads) { return {.block = {.x = threads}}; }

/// The text is said to start at line 10 of script.py.
inline KernelSource in_script(std::string text) {
    return {.text = std::move(text), .file = "script.py", .first_line = 10};
}

inline CompiledModule compiled_for(const DeviceInfo& target, const KernelSource& source) {
    const TemporaryFolder cache;
    return Compiler(target, LibrarySearch(), cache.path()).compile(source);
}

/// Compiles source and runs its kernels on either device.
class TestModule {
public:
    TestModule(const DeviceResources& resources, const KernelSource& source)
        : device_(resources.device), stream_(device_->make_stream()),
          compiled_(compiled_for(device_->info(), source)),
          module_(device_->load_module(compiled_.image)) {}

    TestModule(const DeviceResources& resources, std::string text)
        : TestModule(resources, in_script(std::move(text))) {}

    [[nodiscard]] const CompiledModule& compiled() const { return compiled_; }
    [[nodiscard]] Module& module() const { return *module_; }
    [[nodiscard]] Stream& stream() const { return *stream_; }

    [[nodiscard]] const KernelSignature& signature(std::string_view name) const {
        const auto found = std::ranges::find(compiled_.kernels, name, &KernelSignature::name);
        REQUIRE(found != compiled_.kernels.end());
        return *found;
    }

    template <class... Arguments>
    [[nodiscard]] Launch launch(std::string_view name, LaunchShape shape,
                                const Arguments&... arguments) const {
        const auto& kernel = signature(name);
        REQUIRE(kernel.parameters.size() == sizeof...(arguments));
        std::vector<std::byte> bytes(kernel.argument_bytes());
        [[maybe_unused]] auto parameter = kernel.parameters.begin();
        (pack(arguments, *parameter++, bytes), ...);
        return {.kernel = module_->kernel(kernel.symbol),
                .grid = shape.grid,
                .block = shape.block,
                .shared_bytes = shape.shared_bytes,
                .arguments = std::move(bytes)};
    }

    /// Passes a copy of `data` as the first argument, and returns what the kernel leaves in it.
    template <class Item, class... Arguments>
    [[nodiscard]] std::vector<Item> run(std::string_view name, LaunchShape shape,
                                        std::vector<Item> data,
                                        const Arguments&... arguments) const {
        const auto bytes = data.size() * sizeof(Item);
        const auto memory = device_->allocate(MemoryKind::device, bytes);
        copy(address_of(memory.get()), address_of(data.data()), bytes);
        stream_->submit(launch(name, shape, memory.get(), arguments...));
        copy(address_of(data.data()), address_of(memory.get()), bytes);
        return data;
    }

    void copy(DevicePtr destination, DevicePtr source, std::size_t bytes) const {
        stream_->submit(Copy{.destination = destination, .source = source, .row_bytes = bytes});
        stream_->synchronize();
    }

    static DevicePtr address_of(const void* pointer) {
        return reinterpret_cast<DevicePtr>(pointer);
    }

private:
    template <class Value>
    static void pack(const Value& value, const Parameter& parameter,
                     std::vector<std::byte>& bytes) {
        const auto raw = std::as_bytes(std::span(&value, 1));
        REQUIRE(parameter.size == raw.size());
        std::ranges::copy(raw, bytes.data() + parameter.offset);
    }

    std::shared_ptr<Device> device_;
    std::shared_ptr<Stream> stream_;
    CompiledModule compiled_;
    std::shared_ptr<Module> module_;
};

template <class Make> auto tabulated(int count, const Make& make) {
    std::vector<decltype(make(0))> items;
    items.reserve(count);
    for (int i = 0; i < count; ++i) items.push_back(make(i));
    return items;
}

inline std::vector<int> counting(int count) {
    return tabulated(count, [](int i) { return i; });
}

} // namespace kernhost::testing
