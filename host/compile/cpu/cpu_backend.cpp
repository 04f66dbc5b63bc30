#include "compile/cpu/cpu_backend.hpp"

#include "compile/cpu/diagnostics.hpp"
#include "compile/cpu/kernel_table.hpp"
#include "compile/cpu/rewrite.hpp"
#include "compile/cpu/system_compiler.hpp"
#include "compile/nvrtc/nvrtc_headers.hpp"
#include "compile/nvrtc/nvrtc_options.hpp"
#include "core/error.hpp"
#include "core/hash.hpp"
#include "device/cpu/abi/module_abi.hpp"
#include "device/debug_mode.hpp"

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <limits>

namespace kernhost {

// Made by embed_folder.
std::map<std::string, std::string_view> cpu_runtime_headers();
std::map<std::string, std::string_view> cpu_abi_headers();

namespace cpu {
namespace {

using Headers = std::map<std::string, std::string>;

/// Raise it when the same source and headers would give another module, as after a new rewrite.
constexpr int generator_revision = 1;

/// The GPU's stand-ins for standard headers, so that both devices offer the same names.
Headers built_in_headers() {
    auto headers = stand_in_headers(false);
    for (const auto& own : {cpu_runtime_headers(), cpu_abi_headers()}) {
        for (const auto& [name, text] : own) headers[name] = text;
    }
    return headers;
}

/// Options that GCC and Clang both know, so that it never matters which one was found.
std::vector<std::string> code_options([[maybe_unused]] bool for_x86_64) {
    auto options = split("-O2 -pipe -fPIC -fvisibility=hidden -fno-exceptions -fno-rtti "
                         "-fno-threadsafe-statics -fno-stack-protector -fno-strict-aliasing "
                         "-ffp-contract=off -fno-math-errno -fno-trapping-math -Wno-narrowing "
                         "-fsanitize=integer-divide-by-zero,return -fno-sanitize-recover=all",
                         ' ');
    options.push_back(formatted("-Wframe-larger-than={}", kernhost_abi::max_local_bytes));
#ifdef __x86_64__
    // Rounding and counting bits are library calls without it. FMA stays off, because some GCC
    // versions contract vector code whatever they are told.
    if (for_x86_64 && __builtin_cpu_supports("sse4.2")) options.emplace_back("-msse4.2");
#endif
    return options;
}

/// Added in the debug mode: a call before each memory access, which checks.cuh answers, and what
/// the device needs in order to find that call's line.
std::vector<std::string> check_options(bool for_clang) {
    auto options = split("-O1 -g1 -gdwarf-4 -fno-omit-frame-pointer -fno-optimize-sibling-calls "
                         "-fsanitize=kernel-address -Wl,--wrap=memcpy,--wrap=memmove,--wrap=memset,"
                         "--wrap=malloc,--wrap=free",
                         ' ');
    options.emplace_back(for_clang ? "-fsanitize=array-bounds" : "-fsanitize=bounds");
    // The rest of the address sanitizer needs shadow memory.
    for (const std::string setting : {"instrumentation-with-call-threshold", "stack", "globals"})
        options.insert(options.end(), {for_clang ? "-mllvm" : "--param",
                                       (for_clang ? "-asan-" : "asan-") + setting + "=0"});
    return options;
}

/// What is left of nvcc's options on a CPU.
struct UserOptions {
    explicit UserOptions(std::span<const std::string> nvcc_options) {
        for (const auto& option : nvrtc_options(nvcc_options, std::numeric_limits<int>::max(),
                                                {.architecture = kernhost_abi::architecture})) {
            if (option.starts_with("-D")) {
                const auto equals = std::min(option.find('='), option.size());
                macros += formatted("#define {} {}\n", option.substr(2, equals - 2),
                                    equals < option.size() ? option.substr(equals + 1) : "1");
            } else if (option.starts_with("-U")) {
                macros += formatted("#undef {}\n", option.substr(2));
            } else if (option.starts_with("-std=")) {
                // The runtime needs C++14.
                dialect = option == "-std=c++03" || option == "-std=c++11" ? "-std=c++14" : option;
            } else if (option == "-w" || option == "--disable-warnings") {
                hides_warnings = true;
            }
        }
    }

    /// As directives that follow the runtime, whose own names they must not change.
    std::string macros;
    std::string dialect;
    bool hides_warnings = false;
};

class ScratchFolder : Immovable {
public:
    ScratchFolder() {
        std::string reason;
        for (const auto& parent : {environment_variable("TMPDIR").value_or("/tmp"),
                                   std::string("/tmp"), std::string("/dev/shm")}) {
            auto name = (fs::absolute(parent) / "kernhost-compile-XXXXXX").string();
            if (mkdtemp(name.data()) != nullptr) {
                path_ = name;
                return;
            }
            if (reason.empty()) reason = formatted("{}: {}", parent, system_message(errno));
        }
        throw Error("cannot make a folder to compile in: {}; set TMPDIR to one that can be written",
                    reason);
    }

    ~ScratchFolder() {
        std::error_code ignored;
        fs::remove_all(path_, ignored);
    }

    [[nodiscard]] const fs::path& path() const { return path_; }

    void write(const std::string& name, std::string_view text) const {
        fs::create_directories((path_ / name).parent_path());
        write_file_atomically(path_ / name, text);
    }

private:
    fs::path path_;
};

/// One unit's way through the compiler: preprocess, rewrite, then compile and link.
class Compilation {
public:
    Compilation(const TranslationUnit& unit, const Headers& built_in)
        : unit_(&unit), options_(unit.options), main_file_(main_file_of(unit)) {
        for (const auto* headers : {&built_in, &unit.headers}) {
            for (const auto& [name, text] : *headers) scratch_.write("include/" + name, text);
        }
    }

    CompiledModule run() {
        const auto preprocessed = preprocess();
        by_clang_ = preprocessed.find("typedef void compiled_by_clang;") != std::string::npos;
        for_x86_64_ = preprocessed.find("typedef void compiled_for_x86_64;") != std::string::npos;
        const KernelTable table(preprocessed, unit_->instances);
        CompiledModule module{.image = build_with(table, rewritten_for_cpu(preprocessed))};
        const auto symbols = symbols_of(module.image);
        check_shared_memory(symbols);
        module.kernels = table.signatures(symbols);
        for (const auto& name : table.overloaded()) {
            warnings_.push_back(formatted("{}: warning: several kernels are named '{}', so none of "
                                          "them can be launched on the cpu device",
                                          main_file_, name));
        }
        if (!options_.hides_warnings) module.log = joined(warnings_, "\n");
        return module;
    }

private:
    std::string preprocess() {
        scratch_.write("kernels.cpp",
                       formatted("#include <kernhost_cpu/prelude.cuh>\n{}#include <assert.h>\n{}\n",
                                 options_.macros, unit_->text));
        return invoke({"-E", "-nostdinc", "-I" + path_of("include"), path_of("kernels.cpp"),
                       debug_mode() ? "-D__KERNHOST_CHECKED__" : "-U__KERNHOST_CHECKED__"},
                      "preprocessed.ii");
    }

    std::string build_with(const KernelTable& table, const std::string& text) {
        try {
            return build(text + table.code());
        } catch (const CompileError&) {
            // An unclosed brace would blame the table. Without it, the user's own mistake shows.
            build(text);
            throw;
        }
    }

    std::string build(std::string_view text) {
        scratch_.write("rewritten.ii", text);
        auto arguments = code_options(for_x86_64_);
        if (debug_mode())
            std::ranges::copy(check_options(by_clang_), std::back_inserter(arguments));
        // Without relro every variable that the host may look up is one that it may write.
        arguments.insert(arguments.end(), {path_of("rewritten.ii"), "-shared", "-nodefaultlibs",
                                           "-Wl,-z,defs,-z,norelro", "-lgcc", "-lm", "-lc"});
        return invoke(std::move(arguments), "module.so");
    }

    std::string invoke(std::vector<std::string> arguments, const std::string& result) {
        // So that a kernel means the same on every processor.
        arguments.insert(arguments.end(), {options_.dialect, "-fsigned-char"});
        const auto outcome = compiler_.run(std::move(arguments), path_of(result));
        auto diagnostics = readable_diagnostics(outcome.output, *unit_, scratch_.path().native());
        if (!outcome.succeeded && diagnostics.find(": error: ") != std::string::npos) {
            throw CompileError("{}", diagnostics);
        }
        if (!outcome.succeeded) {
            throw Error("the C++ compiler {} failed; the cpu device needs a working GCC or Clang, "
                        "which KERNHOST_CXX can name\n{}",
                        compiler_.path().string(), trimmed(outcome.output));
        }
        if (outcome.output.find("-Wframe-larger-than") != std::string::npos) {
            throw CompileError("{}: error: a thread uses more than the {} bytes of local memory "
                               "that it may have",
                               main_file_, kernhost_abi::max_local_bytes);
        }
        if (!diagnostics.empty()) warnings_.push_back(std::move(diagnostics));
        return read_file(path_of(result));
    }

    /// A function's `__shared__` variables are named as in "blur(float*)::tile".
    void check_shared_memory(std::span<const ElfSymbol> symbols) const {
        std::map<std::string, std::uint64_t> totals;
        for (const auto& symbol : symbols) {
            if (symbol.kind != ElfSymbol::Kind::thread_variable) continue;
            const auto owner = symbol.name.substr(0, symbol.name.rfind("::"));
            if (const auto total = totals[owner] += symbol.size;
                total > kernhost_abi::max_shared_bytes) {
                throw CompileError("{}: error: '{}' uses too much shared memory: {} bytes, where "
                                   "the limit is {}",
                                   main_file_, owner, total, kernhost_abi::max_shared_bytes);
            }
        }
    }

    [[nodiscard]] std::string path_of(const std::string& name) const {
        return (scratch_.path() / name).string();
    }

    const TranslationUnit* unit_;
    UserOptions options_;
    std::string main_file_;
    SystemCompiler compiler_;
    ScratchFolder scratch_;
    std::vector<std::string> warnings_;
    /// Known only in the debug mode.
    bool by_clang_ = false;
    bool for_x86_64_ = false;
};

class CpuBackend final : public CompilerBackend {
public:
    CpuBackend() {
        Hasher hasher;
        for (const auto& [name, text] : headers_) hasher.add(name).add(text);
        if (debug_mode()) hasher.add(joined(check_options(false))).add(joined(check_options(true)));
        own_identity_ = hasher.add(joined(code_options(true))).hex();
    }

    std::string identity() override {
        return formatted("cpu {} {} {}", generator_revision, own_identity_,
                         SystemCompiler().identity());
    }

    /// Errors at run time name the line.
    [[nodiscard]] bool embeds_positions() const override { return true; }

    CompiledModule compile(const TranslationUnit& unit) override {
        return Compilation(unit, headers_).run();
    }

private:
    Headers headers_ = built_in_headers();
    std::string own_identity_;
};

} // namespace
} // namespace cpu

std::unique_ptr<CompilerBackend> make_cpu_backend() { return std::make_unique<cpu::CpuBackend>(); }

} // namespace kernhost
