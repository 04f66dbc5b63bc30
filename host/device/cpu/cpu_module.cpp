#include "device/cpu/cpu_module.hpp"

#include "core/cache_folder.hpp"
#include "core/error.hpp"
#include "device/cpu/checked_module.hpp"
#include "device/cpu/memory_file.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>

namespace kernhost::cpu {
namespace {

using kernhost_abi::KernelEntry;
using Library = std::unique_ptr<void, int (*)(void*)>;

/// dlopen returns what it has already loaded under the same name, and names are reused. So the path
/// spells the file's inode number, in binary, with steps that lead nowhere.
std::string unique_path(const fs::path& path, const FileDescriptor& file) {
    struct stat status{};
    fstat(file.get(), &status);
    auto folder = path.parent_path().string() + "/";
    for (auto bits = status.st_ino; bits != 0; bits /= 2) folder += bits % 2 == 0 ? "/" : "./";
    return folder + path.filename().string();
}

Library open_file(const fs::path& path, const FileDescriptor& file) {
    Library library(dlopen(unique_path(path, file).c_str(), RTLD_NOW | RTLD_LOCAL), dlclose);
    if (!library) throw Error("cannot load a kernel module: {}", std::string_view(dlerror()));
    return library;
}

Library open_through_cache(std::string_view image) {
    auto name = (cache_folder() / "module-XXXXXX").string();
    const FileDescriptor file(mkostemp(name.data(), O_CLOEXEC));
    if (!file) throw Error("cannot write {}: {}", name, system_message(errno));
    const std::unique_ptr<const char, int (*)(const char*)> removal(name.c_str(), unlink);
    write_all(file.get(), image, name);
    return open_file(name, file);
}

Library open_library(std::string_view image) {
    if (!is_shared_object(image)) {
        throw Error("this is not a module for the cpu device; a cubin or PTX needs --device cuda");
    }
    const fs::path descriptors = "/proc/self/fd";
    // A bare root folder has no /proc.
    if (access(descriptors.c_str(), X_OK) != 0) return open_through_cache(image);
    const auto file = memory_file(image);
    return open_file(descriptors / std::to_string(file.get()), file);
}

DevicePtr base_of(const Library& library) {
    link_map* placement = nullptr;
    dlinfo(library.get(), RTLD_DI_LINKMAP, static_cast<void*>(&placement));
    return placement->l_addr;
}

class CpuModule final : public Module, public std::enable_shared_from_this<CpuModule> {
public:
    explicit CpuModule(std::string_view image)
        : symbols_(symbols_of(image)), library_(open_library(image)),
          checked_(CheckedModule::of(image, base_of(library_), symbols_)) {
        auto* table = reinterpret_cast<const KernelEntry* (*)()>(
            dlsym(library_.get(), kernhost_abi::entry_point));
        if (table == nullptr) {
            throw Error("this module was not compiled for the cpu device of this kernhost version");
        }
        kernels_ = table();
    }

    std::shared_ptr<const Kernel> kernel(const std::string& symbol) override {
        std::vector<std::string> known;
        for (const KernelEntry* entry = kernels_; entry->symbol != nullptr; ++entry) {
            if (entry->symbol == symbol) {
                return std::make_shared<CpuKernel>(
                    std::shared_ptr<const KernelEntry>(shared_from_this(), entry), checked_.get());
            }
            known.emplace_back(entry->symbol);
        }
        throw Error("the module has no kernel '{}'{}", symbol, suggestion(symbol, known));
    }

    std::optional<GlobalVariable> global(const std::string& name) override {
        for (const auto& symbol : symbols_) {
            if (symbol.kind == ElfSymbol::Kind::variable && symbol.name == name) {
                return GlobalVariable{.address = base_of(library_) + symbol.offset,
                                      .bytes = symbol.size};
            }
        }
        return std::nullopt;
    }

private:
    std::vector<ElfSymbol> symbols_;
    Library library_;
    std::unique_ptr<CheckedModule> checked_;
    const KernelEntry* kernels_ = nullptr;
};

void check_extent(const KernelEntry& kernel, std::string_view what, Dim3 extent, Dim3 limit) {
    const auto fits = [](unsigned size, unsigned most) { return size >= 1 && size <= most; };
    if (fits(extent.x, limit.x) && fits(extent.y, limit.y) && fits(extent.z, limit.z)) return;
    throw Error("cannot launch '{}': the {} is ({}, {}, {}), but must lie between (1, 1, 1) and "
                "({}, {}, {})",
                kernel.symbol, what, extent.x, extent.y, extent.z, limit.x, limit.y, limit.z);
}

} // namespace

int CpuKernel::attribute(int attribute) const {
    switch (attribute) {
    case 0: // MAX_THREADS_PER_BLOCK
        return static_cast<int>(entry_->max_threads);
    case 4: // NUM_REGS, nominal: occupancy calculations divide by it.
        return 32;
    case 5: // PTX_VERSION
    case 6: // BINARY_VERSION
        return kernhost_abi::architecture;
    case 8: // MAX_DYNAMIC_SHARED_SIZE_BYTES
        return kernhost_abi::max_shared_bytes;
    default: return 0;
    }
}

std::shared_ptr<Module> load_module(std::string_view image) {
    return std::make_shared<CpuModule>(image);
}

const KernelEntry& checked_kernel(const Launch& launch) {
    const auto* ours = dynamic_cast<const CpuKernel*>(launch.kernel.get());
    if (ours == nullptr) throw Error("cannot launch a kernel that is not on the cpu device");
    const KernelEntry& kernel = ours->entry();

    check_extent(kernel, "grid", launch.grid, {.x = 0x7fffffff, .y = 65535, .z = 65535});
    check_extent(kernel, "block", launch.block, {.x = 1024, .y = 1024, .z = 64});
    if (launch.block.count() > kernel.max_threads) {
        throw Error("cannot launch '{}': the block has {} threads, but the limit is {}",
                    kernel.symbol, launch.block.count(), kernel.max_threads);
    }
    if (launch.shared_bytes > kernhost_abi::max_shared_bytes) {
        throw Error(
            "cannot launch '{}': it asks for {} bytes of shared memory, but the limit is {}",
            kernel.symbol, launch.shared_bytes, kernhost_abi::max_shared_bytes);
    }
    if (launch.arguments.size() < kernel.argument_bytes) {
        throw Error("cannot launch '{}': it takes {} bytes of arguments, but was given {}",
                    kernel.symbol, kernel.argument_bytes, launch.arguments.size());
    }
    return kernel;
}

} // namespace kernhost::cpu
