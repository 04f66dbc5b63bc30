#include "execution/profiler_ranges.hpp"

#include "core/error.hpp"
#include "core/log.hpp"
#include "core/shared_library.hpp"

namespace kernhost {

ProfilerRanges::ProfilerRanges(const LibrarySearch& libraries) {
    if (!environment_variable("NVTX_INJECTION64_PATH")) return; // Each profiler sets it.
    // The second is its name before CUDA 12.9.
    for (const auto* stem : {"libnvtx3interop", "libnvToolsExt"}) {
        for (const auto& file : libraries.find(stem, "KERNHOST_NVTX")) {
            try {
                const SharedLibrary library(file);
                pop_ = library.required<int()>("nvtxRangePop");
                push_ = library.required<int(const char*)>("nvtxRangePushA");
                return;
            } catch (const Error& error) {
                log::debug("{}", std::string_view(error.what()));
            }
        }
    }
    log::warning("the profiler will not show the stages' names, since NVTX was not found; install "
                 "the CUDA toolkit or the package nvidia-nvtx, or name it in KERNHOST_NVTX");
}

} // namespace kernhost
