// Shortens the pause between two kernels of a recording, on GPUs that can.
#ifndef KERNHOST_LAUNCH_CUH
#define KERNHOST_LAUNCH_CUH

namespace kh {

// As a kernel's first statement, this lets its blocks be set up while the kernel before it is still
// running. They wait here until that one has ended, so results are the same.
__device__ __forceinline__ void start_early() {
#if __CUDA_ARCH__ >= 900
    // The host looks for the comment, in host/compile/nvrtc/ptx_entries.cpp.
    asm volatile("griddepcontrol.launch_dependents; griddepcontrol.wait; // kh::start_early"
                 :
                 :
                 : "memory");
#endif
}

} // namespace kh

#endif
