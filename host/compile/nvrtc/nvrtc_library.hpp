#pragma once

#include "core/shared_library.hpp"

#include <map>
#include <span>

namespace kernhost {

/// What one release of NVRTC can do.
struct NvrtcAbilities {
    /// As in 12060 for 12.6, like a driver's version.
    int version = 0;
    std::vector<int> architectures;
    bool makes_cubin = false;
};

struct NvrtcInput {
    std::string text;
    std::map<std::string, std::string> headers;
    std::vector<std::string> options;
    /// Expressions that name kernels, which are thereby instantiated.
    std::vector<std::string> names;
};

struct NvrtcOutput {
    bool succeeded = false;
    std::string log;
    std::string ptx;
    /// Empty unless the options name a real architecture.
    std::string cubin;
    /// The symbol for each of NvrtcInput::names.
    std::vector<std::string> symbols;
};

/// One loaded NVRTC, 10.2 or later. Safe to call from several threads.
class NvrtcLibrary {
public:
    /// What the log calls the main text until its first #line. NVRTC looks for quoted includes
    /// beside this name, so it is one that no folder can have.
    static constexpr const char* program_name = "/dev/null/kernel.cu";

    /// Throws Error with the cause.
    explicit NvrtcLibrary(const fs::path& path);

    [[nodiscard]] const NvrtcAbilities& abilities() const { return abilities_; }
    [[nodiscard]] const fs::path& path() const { return library_.path(); }

    /// Wrong source or options give an output that did not succeed; other failures throw Error.
    [[nodiscard]] NvrtcOutput compile(const NvrtcInput& input) const;

private:
    struct Program;

    template <class... Arguments> int call(const char* function, Arguments... arguments) const;
    void check(int status, std::string_view log = {}) const;
    std::string fetch(Program* program, const std::string& getter) const;
    [[nodiscard]] std::vector<int> supported_architectures() const;

    SharedLibrary library_;
    NvrtcAbilities abilities_;
};

/// "12.6" for 12060.
std::string cuda_version_text(int version);

} // namespace kernhost
