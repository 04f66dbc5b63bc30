#include "compile/nvrtc/nvrtc_library.hpp"

#include "compile/nvrtc/nvrtc_builtins.hpp"
#include "core/error.hpp"

#include <memory>

namespace kernhost {
namespace {

// The values of nvrtcResult that matter here.
constexpr int success = 0;
constexpr int invalid_option = 5;
constexpr int compilation_failed = 6;
constexpr int builtins_failed = 7;

std::vector<const char*> pointers_to(std::span<const std::string> texts) {
    std::vector<const char*> pointers;
    pointers.reserve(texts.size());
    for (const auto& text : texts) pointers.push_back(text.c_str());
    return pointers;
}

std::string without_terminator(std::string text) {
    while (text.ends_with('\0')) text.pop_back();
    return text;
}

} // namespace

/// Every function of NVRTC returns a status, so the arguments' types make up its prototype.
template <class... Arguments>
int NvrtcLibrary::call(const char* function, Arguments... arguments) const {
    return library_.required<int(Arguments...)>(function)(arguments...);
}

NvrtcLibrary::NvrtcLibrary(const fs::path& path) : library_(path) {
    int major = 0;
    int minor = 0;
    check(call("nvrtcVersion", &major, &minor));
    abilities_.version = (major * 1000) + (minor * 10);
    if (abilities_.version < 10020) {
        throw Error("it is version {}, and 10.2 or later is needed",
                    cuda_version_text(abilities_.version));
    }
    abilities_.architectures = supported_architectures();
    abilities_.makes_cubin = library_.optional<void()>("nvrtcGetCUBIN") != nullptr;
    preload_nvrtc_builtins(library_.path(), abilities_.version);
}

std::vector<int> NvrtcLibrary::supported_architectures() const {
    if (abilities_.version < 11020) { // These cannot be asked.
        std::vector known = {35, 37, 50, 52, 53, 60, 61, 62, 70, 72, 75};
        if (abilities_.version < 11000) known.insert(known.begin(), {30, 32});
        if (abilities_.version >= 11000) known.push_back(80);
        if (abilities_.version >= 11010) known.push_back(86);
        return known;
    }
    int count = 0;
    check(call("nvrtcGetNumSupportedArchs", &count));
    std::vector<int> known(static_cast<std::size_t>(count));
    check(call("nvrtcGetSupportedArchs", known.data()));
    return known;
}

void NvrtcLibrary::check(int status, std::string_view log) const {
    if (status == success) return;
    const std::string_view name =
        library_.required<const char*(int)>("nvrtcGetErrorString")(status);
    auto message = formatted("{} failed with {}", path().string(), name);
    if (status == builtins_failed) {
        message += formatted("; it needs libnvrtc-builtins.so.{} for this GPU in the same folder",
                             cuda_version_text(abilities_.version));
    }
    throw Error("{}{}{}", message, std::string_view(log.empty() ? "" : "\n"), trimmed(log));
}

std::string NvrtcLibrary::fetch(Program* program, const std::string& getter) const {
    std::size_t size = 0;
    check(call((getter + "Size").c_str(), program, &size));
    std::string bytes(size, '\0');
    if (size > 0) check(call(getter.c_str(), program, bytes.data()));
    return bytes;
}

NvrtcOutput NvrtcLibrary::compile(const NvrtcInput& input) const {
    std::vector<const char*> header_names;
    std::vector<const char*> header_texts;
    for (const auto& [name, text] : input.headers) {
        header_names.push_back(name.c_str());
        header_texts.push_back(text.c_str());
    }
    auto* const destroy = library_.required<int(Program**)>("nvrtcDestroyProgram");
    const auto release = [destroy](Program* owned) { destroy(&owned); };
    Program* program = nullptr;
    check(call("nvrtcCreateProgram", &program, input.text.c_str(), program_name,
               static_cast<int>(header_names.size()), header_texts.data(), header_names.data()));
    const std::unique_ptr<Program, decltype(release)> owner(program, release);
    for (const auto& name : input.names)
        check(call("nvrtcAddNameExpression", program, name.c_str()));

    const auto options = pointers_to(input.options);
    const int status =
        call("nvrtcCompileProgram", program, static_cast<int>(options.size()), options.data());
    NvrtcOutput output{.succeeded = status == success,
                       .log = without_terminator(fetch(program, "nvrtcGetProgramLog"))};
    if (status == invalid_option || status == compilation_failed) return output;
    check(status, output.log);

    output.ptx = without_terminator(fetch(program, "nvrtcGetPTX"));
    if (abilities_.makes_cubin) output.cubin = fetch(program, "nvrtcGetCUBIN");
    for (const auto& name : input.names) {
        const char* symbol = nullptr;
        check(call("nvrtcGetLoweredName", program, name.c_str(), &symbol));
        output.symbols.emplace_back(symbol);
    }
    return output;
}

std::string cuda_version_text(int version) {
    return formatted("{}.{}", version / 1000, version % 1000 / 10);
}

} // namespace kernhost
