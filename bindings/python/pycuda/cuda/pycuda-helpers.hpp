// PyCUDA's header of this name reads doubles and complex numbers through texture and surface
// references, which CUDA 12 removed. Many sources include it without using those, so it compiles.
#pragma once

#include <pycuda-complex.hpp>

typedef float fp_tex_float;
typedef int2 fp_tex_double;
typedef uint2 fp_tex_cfloat;
typedef int4 fp_tex_cdouble;

#define PYCUDA_REMOVED_HELPER(name)                                                                \
    template <class... Arguments> __device__ double name(Arguments...) {                           \
        static_assert(sizeof...(Arguments) == 0,                                                   \
                      #name " needs a texture or surface reference; pass a pointer and index it"); \
        return 0;                                                                                  \
    }

extern "C++" {
PYCUDA_REMOVED_HELPER(fp_tex1Dfetch)
PYCUDA_REMOVED_HELPER(fp_tex2D)
PYCUDA_REMOVED_HELPER(fp_tex2DLayered)
PYCUDA_REMOVED_HELPER(fp_tex3D)
PYCUDA_REMOVED_HELPER(fp_surf2DLayeredread)
PYCUDA_REMOVED_HELPER(fp_surf2DLayeredwrite)
PYCUDA_REMOVED_HELPER(fp_surf3Dread)
PYCUDA_REMOVED_HELPER(fp_surf3Dwrite)
}

#undef PYCUDA_REMOVED_HELPER
