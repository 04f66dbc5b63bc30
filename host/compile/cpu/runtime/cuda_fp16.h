#pragma once

extern "C++" {
#include <kernhost_cpu/half.cuh>
#include <kernhost_cpu/half_arithmetic.cuh>
}

typedef __half half;
typedef __half2 half2;
