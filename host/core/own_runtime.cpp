#include "core/own_runtime.hpp"

#include "core/error.hpp"

#include <dlfcn.h>

namespace kernhost {

RuntimeLayout own_runtime() {
    // Worked out once, since the loader's path may be relative and a script may change folder.
    static const RuntimeLayout layout = [] {
        Dl_info self{};
        if (dladdr(reinterpret_cast<void*>(&own_runtime), &self) == 0) {
            throw Error("cannot tell where libkernhost.so was loaded from");
        }
        return RuntimeLayout{fs::weakly_canonical(self.dli_fname).parent_path().parent_path()};
    }();
    return layout;
}

} // namespace kernhost
