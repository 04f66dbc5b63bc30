#include "inference/tensorrt/adapter_search.hpp"

#include "compile/cpu/system_compiler.hpp"
#include "core/error.hpp"
#include "core/hang_detector.hpp"
#include "core/hash.hpp"
#include "core/log.hpp"
#include "inference/tensorrt/store.hpp"

#include <sys/utsname.h>

#include <charconv>
#include <map>

namespace kernhost {

std::map<std::string, std::string_view> tensorrt_adapter_sources();

namespace tensorrt {
namespace {

std::optional<int> number_after(std::string_view prefix, std::string_view text) {
    const auto at = text.find(prefix);
    if (at == std::string_view::npos) return std::nullopt;
    const auto rest = trimmed(text.substr(at + prefix.size()));
    int number = 0;
    const bool found = std::from_chars(rest.begin(), rest.end(), number).ec == std::errc{};
    return found ? std::optional(number) : std::nullopt;
}

/// Those built ahead of time are named adapter-MAJOR.MINOR.so.
std::optional<fs::path> shipped_adapter(const Release& release, const RuntimeLayout& layout) {
    for (int minor = release.minor; minor >= 0; --minor) {
        auto file = layout.root / formatted("lib/tensorrt/adapter-{}.{}.so", release.major, minor);
        if (fs::exists(file)) return file;
    }
    return std::nullopt;
}

Release release_of_headers(const fs::path& folder) {
    const auto text = read_file(folder / "NvInferVersion.h");
    // Later releases define the first name as the second.
    const auto part = [&](std::string_view name) {
        return number_after(formatted("#define NV_TENSORRT_{} ", name), text)
            .value_or(
                number_after(formatted("#define TRT_{}_ENTERPRISE ", name), text).value_or(0));
    };
    return {part("MAJOR"), part("MINOR"), part("PATCH")};
}

std::vector<fs::path> header_folders(const fs::path& library) {
    if (const auto named = environment_variable("KERNHOST_TENSORRT_HEADERS")) {
        const auto folders = split(*named, ':');
        return {folders.begin(), folders.end()};
    }
    // NVIDIA's archive, then Debian's layout, as in /usr/lib/aarch64-linux-gnu.
    const auto folder = fs::weakly_canonical(library.parent_path());
    const auto prefix = folder.parent_path().parent_path();
    return {folder.parent_path() / "include", prefix / "include" / folder.filename(),
            prefix / "include"};
}

fs::path find_headers(const fs::path& library, const Release& release) {
    std::string looked_in;
    for (const auto& folder : header_folders(library)) {
        std::error_code unreadable;
        std::string flaw;
        for (const auto* name : {"NvOnnxParser.h", "NvInferVersion.h", "NvInfer.h"}) {
            if (!fs::exists(folder / name, unreadable)) flaw = std::string("has no ") + name;
        }
        if (flaw.empty()) {
            const auto headers = release_of_headers(folder);
            if (release.serves(headers)) return fs::absolute(folder);
            flaw = "has those of " + headers.text();
        }
        looked_in += formatted("\n  {} {}", folder.string(), flaw);
    }
    throw InputError("TensorRT {} ({}) needs its headers once, and they were not found:{}\n"
                     "Run `sudo apt install libnvinfer-dev libnvonnxparsers-dev g++`, or name a "
                     "folder with the headers of {}.{} in KERNHOST_TENSORRT_HEADERS",
                     release.text(), library.string(), looked_in, release.major, release.minor);
}

cpu::SystemCompiler find_compiler() {
    try {
        return {};
    } catch (const Error&) {
        if (environment_variable("KERNHOST_CXX")) throw;
        throw Error("there is no C++ compiler; run `sudo apt install g++`");
    }
}

void compile(const fs::path& headers, const fs::path& adapter) {
    const auto compiler = find_compiler();
    log::info("compiling the TensorRT adapter against {} (once)", headers.string());
    const auto scratch = adapter.parent_path() / "adapter-source";
    fs::remove_all(scratch);
    fs::create_directory(scratch);
    for (const auto& [name, text] : tensorrt_adapter_sources()) {
        write_file_atomically(scratch / name, text);
    }
    const auto run = compiler.run({"-std=c++17", "-O1", "-w", "-shared", "-fPIC",
                                   "-fvisibility=hidden", "-I" + scratch.string(),
                                   "-I" + headers.string(), (scratch / "adapter.cc").string()},
                                  scratch / "adapter.so");
    if (!run.succeeded) {
        throw Error("{} failed on the headers in {}:\n{}", compiler.path().string(),
                    headers.string(), trimmed(run.output).substr(0, 4000));
    }
    write_file_atomically(adapter, read_file(scratch / "adapter.so"), Durability::power_cut);
    fs::remove_all(scratch);
}

fs::path cached_name(const Release& release) {
    utsname machine{};
    uname(&machine);
    Hasher key;
    key.add(machine.machine);
    for (const auto& [name, text] : tensorrt_adapter_sources()) key.add(text);
    return store_folder() /
           formatted("adapter-{}.{}-{}.so", release.major, release.minor, key.hex().substr(0, 16));
}

} // namespace

fs::path adapter_for(const fs::path& library, const Release& release, const RuntimeLayout& layout) {
    if (const auto named = environment_variable("KERNHOST_TENSORRT_ADAPTER")) {
        return fs::absolute(*named);
    }
    if (const auto shipped = shipped_adapter(release, layout)) return *shipped;
    auto adapter = cached_name(release);
    if (fs::exists(adapter)) return adapter;

    const auto headers = find_headers(library, release);
    try {
        const HangDetector::Pause compiling_or_waiting;
        const auto lock = lock_store();
        if (!fs::exists(adapter)) compile(headers, adapter);
    } catch (const std::runtime_error& error) {
        throw InputError("the adapter for TensorRT {} cannot be compiled: {}", release.text(),
                         std::string_view(error.what()));
    }
    return adapter;
}

} // namespace tensorrt
} // namespace kernhost
