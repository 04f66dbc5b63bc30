#include "device/cpu/checked_module.hpp"

#include "core/error.hpp"
#include "device/cpu/abi/module_abi.hpp"
#include "device/cpu/memory_file.hpp"
#include "device/debug_mode.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>

namespace kernhost::cpu {
namespace {

/// Made by checks.cuh.
constexpr std::string_view anchor_name = "__kernhost::anchor";

std::string output_of(const std::string& command) {
    // NOLINTNEXTLINE(bugprone-command-processor): all that varies in it is numbers.
    const std::unique_ptr<FILE, int (*)(FILE*)> pipe(popen(command.c_str(), "re"), pclose);
    std::string output;
    std::array<char, 4096> part{};
    while (pipe && std::fgets(part.data(), part.size(), pipe.get()) != nullptr)
        output += part.data();
    return output;
}

/// One of addr2line's lines as "file:line". Empty unless it is in a source of the user's.
std::string place_in(std::string_view line) {
    line = line.substr(0, line.rfind(" (discriminator "));
    const std::string folder = std::string(kernhost_abi::compilation_folder) + "/";
    if (line.starts_with(folder)) line.remove_prefix(folder.size());
    const bool ours = line.find("/kernhost-compile-") != std::string_view::npos ||
                      line.starts_with(kernhost_abi::generated_file_prefix);
    return ours || line.ends_with(":?") || line.ends_with(":0") ? "" : std::string(line);
}

} // namespace

std::unique_ptr<CheckedModule> CheckedModule::of(std::string_view image, DevicePtr base,
                                                 std::span<const ElfSymbol> symbols) {
    if (std::ranges::count(symbols, anchor_name, &ElfSymbol::name) == 0) return nullptr;
    if (!debug_mode())
        throw Error("this module was compiled in the debug mode; compile it again, or add --debug");
    return std::make_unique<CheckedModule>(image, base, symbols);
}

CheckedModule::CheckedModule(std::string_view image, DevicePtr base,
                             std::span<const ElfSymbol> symbols)
    : image_(image), extent_{.start = base} {
    const auto anchor = std::ranges::find(symbols, anchor_name, &ElfSymbol::name)->offset;
    for (const auto& symbol : symbols) {
        if (symbol.kind == ElfSymbol::Kind::thread_variable) {
            thread_variables_.emplace_back(symbol).offset -= anchor;
            continue;
        }
        extent_.bytes = std::max(extent_.bytes, symbol.offset + symbol.size);
        if (symbol.kind == ElfSymbol::Kind::variable)
            declared_variables_.push_back(declare_allocation(base + symbol.offset, symbol.size));
    }
}

std::vector<std::string> CheckedModule::places_of(std::span<const DevicePtr> returns) const {
    if (returns.empty()) return {};
    const auto file = memory_file(image_);
    auto arguments = formatted("-i -e /proc/{}/fd/{}", getpid(), file.get());
    // The byte before a return address is in the call.
    for (const auto address : returns)
        arguments += formatted(" {:#x}", address - 1 - extent_.start);
    const auto output =
        output_of(formatted("exec 2>/dev/null; PATH=${{PATH:+$PATH:}}/usr/local/bin:/usr/bin:/bin; "
                            "addr2line {0} || llvm-addr2line {0}",
                            arguments));
    std::vector<std::string> places;
    for (const auto& line : split(output, '\n')) {
        if (auto place = place_in(line); !place.empty()) places.push_back(std::move(place));
    }
    places.erase(std::ranges::unique(places).begin(), places.end());
    return places;
}

} // namespace kernhost::cpu
