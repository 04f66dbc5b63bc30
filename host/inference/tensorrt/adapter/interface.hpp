#pragma once

#include <cstddef>
#include <cstdint>

// The C interface of an adapter, which is a shared library that exports
// `kernhost_tensorrt_adapter`. TensorRT's virtual tables change with each major release, so only an
// adapter sees its headers. It links to nothing of NVIDIA's: the host opens the libraries and hands
// it their entry points. A call that fails logs why, and returns false or null.

namespace kernhost::tensorrt::abi {

/// Raised with every change to this file.
constexpr std::int32_t interface_version = 1;
constexpr std::int32_t max_rank = 8;

extern "C" {

struct Engine;
struct Context;

/// The rank is -1 after a failure. A size is -1 where it is free.
struct Sizes {
    std::int32_t rank;
    std::int64_t of[max_rank];
};

struct Tensor {
    /// Lives as long as the engine.
    const char* name;
    bool is_input;
    /// Row-major and in device memory.
    bool is_plain;
    /// An nvinfer1::DataType, whose numbers no release has changed.
    std::int32_t type;
    Sizes shape;
    /// What the engine's first profile allows an input.
    Sizes least;
    Sizes most;
};

struct InputRange {
    const char* name;
    Sizes least;
    /// What the engine is tuned for.
    Sizes usual;
    Sizes most;
};

struct BuildRequest {
    /// createInferBuilder_INTERNAL and createNvOnnxParser_INTERNAL.
    void* create_builder;
    void* create_parser;
    const void* onnx;
    std::size_t onnx_bytes;
    /// Weights in files of their own are found beside it.
    const char* onnx_path;
    /// One for each input that has a free size.
    const InputRange* ranges;
    std::size_t range_count;
    std::size_t workspace_bytes;
    /// The arithmetic that is allowed. From release 11, the model's types decide the last two.
    bool tf32;
    bool fp16;
    bool int8;
    /// Is given the plan, which lasts only for that call.
    void (*receive)(void* receiver, const void* plan, std::size_t bytes);
    void* receiver;
};

struct Adapter {
    std::int32_t interface_version;
    /// The release whose headers it was compiled against.
    std::int32_t major;
    std::int32_t minor;

    /// Comes first. `severity` is an nvinfer1::ILogger::Severity; any thread may log.
    void (*set_log)(void (*log)(std::int32_t severity, const char* message));
    /// `initialise` is initLibNvInferPlugins.
    bool (*add_plugins)(void* initialise);
    bool (*build)(const BuildRequest* request);

    /// `create_runtime` is createInferRuntime_INTERNAL.
    Engine* (*open_engine)(void* create_runtime, const void* plan, std::size_t bytes);
    /// After its contexts.
    void (*close_engine)(Engine* engine);
    std::int32_t (*tensor_count)(const Engine* engine);
    void (*describe)(const Engine* engine, std::int32_t tensor, Tensor* description);

    Context* (*open_context)(Engine* engine);
    void (*close_context)(Context* context);
    bool (*set_shape)(Context* context, std::int32_t input, const Sizes* shape);
    /// An output's, once every free input has been given one.
    void (*get_shape)(const Context* context, std::int32_t output, Sizes* shape);
    /// `addresses` has one for each tensor, aligned to 256 bytes. `stream` is a CUstream.
    bool (*enqueue)(Context* context, void* const* addresses, void* stream);
};

__attribute__((visibility("default"))) const Adapter* kernhost_tensorrt_adapter();

} // extern "C"

} // namespace kernhost::tensorrt::abi
