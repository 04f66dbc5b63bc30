// What nvcc gives a kernel without an include, for a plain C++14 compiler. No system header is
// read: that keeps compiling quick, and leaves a kernel the same free names as on a GPU.
#pragma once

#include "keywords.cuh"
#include "vector_types.cuh"

#include "threads.cuh"

#include "atomics.cuh"
#include "c_library.cuh"
#include "entry.cuh"
#include "intrinsics.cuh"
#include "math.cuh"
#include "rounding.cuh"
#include "warp.cuh"

#ifdef __KERNHOST_CHECKED__
#include "checks.cuh"
#endif

#ifdef __x86_64__
typedef void compiled_for_x86_64; // The back end looks for this: it may have a cross compiler.
#endif

// The macros, typedefs and names in std that are common to both devices.
#include <kernhost_prelude.h>
