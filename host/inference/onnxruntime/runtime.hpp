#pragma once

#include "core/immovable.hpp"
#include "core/library_search.hpp"

#include <onnxruntime_c_api.h>

namespace kernhost::onnx {

template <class Object> using Owned = std::unique_ptr<Object, void (*)(Object*)>;

/// The first library that has the CUDA provider beside it.
std::optional<fs::path> find_gpu_build(const LibrarySearch& libraries);
/// Finds that library, and loads what its provider needs. Throws InputError with the command that
/// installs what is missing.
fs::path prepare_gpu_build(const LibrarySearch& libraries);

/// A loaded ONNX Runtime: the CPU build inside the file, or a GPU build found outside.
class Runtime : Immovable {
public:
    /// One process may load several builds.
    explicit Runtime(const fs::path& file);

    [[nodiscard]] const OrtApi& api() const { return *api_; }
    [[nodiscard]] OrtEnv* environment() const { return environment_; }
    [[nodiscard]] const std::string& version() const { return version_; }

    /// Throws Error with the runtime's message, less its own source locations.
    void check(OrtStatus* status) const;

    /// Calls a function that makes an object through its last parameter, and owns the object.
    template <class Object, class Function, class... Arguments>
    Owned<Object> make(void (*release)(Object*), Function function, Arguments... arguments) const {
        Object* made = nullptr;
        check(function(arguments..., &made));
        return {made, release};
    }

private:
    std::string version_;
    const OrtApi* api_ = nullptr;
    /// Never released: it is the library's one environment, and outlives every session.
    OrtEnv* environment_ = nullptr;
};

} // namespace kernhost::onnx
