// What nvcc gives a source that includes nothing, and no more: a source may well define FLT_MAX or
// uint32_t itself.
#include <limits.h>
#include <math.h>
#include <stdlib.h>

#define register

typedef unsigned short ushort;
typedef unsigned int uint;
typedef unsigned long ulong;
typedef signed char int8_t;
typedef short int16_t;
typedef int int32_t;
typedef long long int64_t; // Not long: the toolkit's headers say long long under NVRTC.

namespace std {
using ::clock_t;
using ::memcpy;
using ::memset;
using ::printf;
using ::ptrdiff_t;
using ::size_t;
} // namespace std
