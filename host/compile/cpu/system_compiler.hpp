#pragma once

#include "core/files.hpp"

namespace kernhost::cpu {

struct CompilerRun {
    bool succeeded = false;
    /// Standard output and error together.
    std::string output;
};

/// The machine's own GCC or Clang.
class SystemCompiler {
public:
    /// KERNHOST_CXX, else the first on PATH or in the usual folders. Throws Error if there is none.
    SystemCompiler();

    /// Changes when the compiler is replaced or updated. Starts no process.
    [[nodiscard]] std::string identity() const;

    /// Writes `result`, and scratch files beside it. Throws Error if the compiler cannot run.
    [[nodiscard]] CompilerRun run(std::vector<std::string> arguments, const fs::path& result) const;

    [[nodiscard]] const fs::path& path() const { return path_; }

private:
    fs::path path_;
};

} // namespace kernhost::cpu
