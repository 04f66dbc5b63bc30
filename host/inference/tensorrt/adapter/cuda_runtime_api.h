#pragma once

// TensorRT's headers include the CUDA toolkit's for these two types alone.

typedef struct CUstream_st* cudaStream_t;
typedef struct CUevent_st* cudaEvent_t;
