#pragma once

#include "compile/signature.hpp"
#include "core/immovable.hpp"

#include <map>

namespace kernhost {

/// What to make for a GPU. The cpu device has only its native form.
enum class CodeForm : std::uint8_t {
    native, ///< The best that the device loads.
    ptx,
    relocatable, ///< For Device::link.
};

/// All that a compilation may read, so that it is also all that its cache key needs.
struct TranslationUnit {
    /// The user's text, led by a #line directive so that diagnostics name their file and line.
    std::string text;
    /// The text of every file that `text` includes at any depth, ours under "kernhost/" too, by
    /// the name in the #include directive. Each is led by its own #line. A name that is missing
    /// here is a standard or toolkit header, which the back end supplies or refuses.
    std::map<std::string, std::string> headers;
    /// In nvcc's spelling; -I is already resolved and gone.
    std::vector<std::string> options;
    /// Instances of kernel templates to compile, as in "fill<float>".
    std::vector<std::string> instances;
    CodeForm form = CodeForm::native;
};

struct CompiledModule {
    /// For Device::load_module.
    std::string image;
    std::vector<KernelSignature> kernels;
    /// The compiler's warnings.
    std::string log;
};

/// Turns CUDA source into a module for one device. Safe to call from several threads.
class CompilerBackend : Immovable {
public:
    virtual ~CompilerBackend() = default;

    /// Names the compiler, its version, the target and the built-in headers, for cache keys.
    /// Throws Error, saying what to install, when there is no compiler.
    virtual std::string identity() = 0;
    /// Whether every module holds its source's file and lines, whatever the source says.
    [[nodiscard]] virtual bool embeds_positions() const { return false; }
    /// Throws CompileError.
    virtual CompiledModule compile(const TranslationUnit& unit) = 0;
};

} // namespace kernhost
