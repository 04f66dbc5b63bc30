// The only code that sees TensorRT's headers, of any release from 8.2 to 11. It is no part of the
// host library, and must suit JetPack 4's GCC 7, which compiles it on first use.

#include "interface.hpp"

#include <NvInfer.h>
#include <NvOnnxParser.h>

#include <algorithm>
#include <atomic>
#include <memory>
#include <string>

namespace kernhost::tensorrt::abi {

namespace nv = nvinfer1;

struct Engine {
    std::unique_ptr<nv::IRuntime> runtime; // First, because it must outlive the engine.
    std::unique_ptr<nv::ICudaEngine> engine;
};

struct Context {
    const nv::ICudaEngine* engine;
    std::unique_ptr<nv::IExecutionContext> context;
};

namespace {

using Selector = nv::OptProfileSelector;

struct Logger final : nv::ILogger {
    void log(Severity severity, const char* message) noexcept override {
        forward.load()(static_cast<std::int32_t>(severity), message);
    }

    std::atomic<void (*)(std::int32_t, const char*)> forward{nullptr};
};

/// TensorRT keeps the first logger that it is given, and may use it while the process exits.
nv::ILogger* const logger = new Logger;

bool fail(const std::string& message) {
    logger->log(nv::ILogger::Severity::kERROR, message.c_str());
    return false;
}

Sizes sizes_of(const nv::Dims& dims) {
    Sizes sizes{dims.nbDims, {}};
    std::copy_n(dims.d, std::max(dims.nbDims, 0), sizes.of);
    return sizes;
}

nv::Dims dims_of(const Sizes& sizes) {
    nv::Dims dims{};
    dims.nbDims = sizes.rank;
    std::copy_n(sizes.of, sizes.rank, dims.d);
    return dims;
}

#if NV_TENSORRT_MAJOR == 8

// Numbered bindings, which all of release 8 has; tensors have names only from 8.5.

std::int32_t tensor_count(const Engine* opened) {
    // Each profile has a set of its own.
    return opened->engine->getNbBindings() / opened->engine->getNbOptimizationProfiles();
}

void describe_binding(const nv::ICudaEngine& engine, std::int32_t index, Tensor& tensor) {
    tensor.name = engine.getBindingName(index);
    tensor.is_input = engine.bindingIsInput(index);
    tensor.is_plain = engine.getBindingFormat(index) == nv::TensorFormat::kLINEAR &&
                      engine.getLocation(index) == nv::TensorLocation::kDEVICE &&
                      !engine.isShapeBinding(index);
    tensor.type = static_cast<std::int32_t>(engine.getBindingDataType(index));
    tensor.shape = sizes_of(engine.getBindingDimensions(index));
}

Sizes limit_of(const nv::ICudaEngine& engine, std::int32_t input, Selector which) {
    return sizes_of(engine.getProfileDimensions(input, 0, which));
}

bool set_shape(Context* opened, std::int32_t input, const Sizes* shape) {
    return opened->context->setBindingDimensions(input, dims_of(*shape));
}

void get_shape(const Context* opened, std::int32_t output, Sizes* shape) {
    *shape = sizes_of(opened->context->getBindingDimensions(output));
}

bool enqueue(Context* opened, void* const* addresses, void* stream) {
    const auto count = opened->engine->getNbBindings();
    const auto bindings = std::make_unique<void*[]>(count); // Null for the other profiles.
    std::copy_n(addresses, count / opened->engine->getNbOptimizationProfiles(), bindings.get());
    return opened->context->enqueueV2(bindings.get(), static_cast<cudaStream_t>(stream), nullptr);
}

#else

std::int32_t tensor_count(const Engine* opened) { return opened->engine->getNbIOTensors(); }

void describe_binding(const nv::ICudaEngine& engine, std::int32_t index, Tensor& tensor) {
    const auto* name = tensor.name = engine.getIOTensorName(index);
    tensor.is_input = engine.getTensorIOMode(name) == nv::TensorIOMode::kINPUT;
    tensor.is_plain = engine.getTensorFormat(name, 0) == nv::TensorFormat::kLINEAR &&
                      engine.getTensorLocation(name) == nv::TensorLocation::kDEVICE &&
                      !engine.isShapeInferenceIO(name);
    tensor.type = static_cast<std::int32_t>(engine.getTensorDataType(name));
    tensor.shape = sizes_of(engine.getTensorShape(name));
}

Sizes limit_of(const nv::ICudaEngine& engine, std::int32_t input, Selector which) {
    return sizes_of(engine.getProfileShape(engine.getIOTensorName(input), 0, which));
}

bool set_shape(Context* opened, std::int32_t input, const Sizes* shape) {
    return opened->context->setInputShape(opened->engine->getIOTensorName(input), dims_of(*shape));
}

void get_shape(const Context* opened, std::int32_t output, Sizes* shape) {
    *shape = sizes_of(opened->context->getTensorShape(opened->engine->getIOTensorName(output)));
}

bool enqueue(Context* opened, void* const* addresses, void* stream) {
    for (std::int32_t index = 0; index < opened->engine->getNbIOTensors(); ++index) {
        const auto* name = opened->engine->getIOTensorName(index);
        if (!opened->context->setTensorAddress(name, addresses[index])) return false;
    }
    return opened->context->enqueueV3(static_cast<cudaStream_t>(stream));
}

#endif

void describe(const Engine* opened, std::int32_t index, Tensor* tensor) {
    describe_binding(*opened->engine, index, *tensor);
    const auto& shape = tensor->least = tensor->most = tensor->shape;
    const bool is_free = std::count(shape.of, shape.of + max_rank, -1) > 0;
    if (!tensor->is_input || !tensor->is_plain || !is_free) return;
    tensor->least = limit_of(*opened->engine, index, Selector::kMIN);
    tensor->most = limit_of(*opened->engine, index, Selector::kMAX);
}

/// Calls createInferRuntime_INTERNAL or createInferBuilder_INTERNAL, which have one signature.
template <class Object> std::unique_ptr<Object> create(void* entry_point) {
    auto* function = reinterpret_cast<decltype(&createInferRuntime_INTERNAL)>(entry_point);
    void* made = function(logger, NV_TENSORRT_VERSION);
    // When CUDA does not start, 11.4 returns a member's offset from null rather than null.
    constexpr std::uintptr_t first_page_end = 4096;
    if (reinterpret_cast<std::uintptr_t>(made) < first_page_end) return nullptr;
    return std::unique_ptr<Object>(static_cast<Object*>(made));
}

Engine* open_engine(void* create_runtime, const void* plan, std::size_t bytes) {
    auto opened = std::make_unique<Engine>();
    opened->runtime = create<nv::IRuntime>(create_runtime);
    if (!opened->runtime) return nullptr;
    opened->engine.reset(opened->runtime->deserializeCudaEngine(plan, bytes));
    if (!opened->engine) return nullptr;
#if NV_TENSORRT_MAJOR < 10
    if (opened->engine->hasImplicitBatchDimension()) {
        fail("the engine has an implicit batch axis, which no engine made from ONNX has");
        return nullptr;
    }
#endif
    return opened.release();
}

Context* open_context(Engine* opened) {
    std::unique_ptr<nv::IExecutionContext> context(opened->engine->createExecutionContext());
    return context ? new Context{opened->engine.get(), std::move(context)} : nullptr;
}

bool parse(nvonnxparser::IParser& parser, const BuildRequest& request) {
    if (parser.parse(request.onnx, request.onnx_bytes, request.onnx_path)) return true;
    for (int index = 0; index < parser.getNbErrors(); ++index) fail(parser.getError(index)->desc());
    return false;
}

bool add_profile(nv::IBuilder& builder, nv::IBuilderConfig& config, const BuildRequest& request) {
    if (request.range_count == 0) return true;
    auto* profile = builder.createOptimizationProfile(); // The builder owns it.
    if (profile == nullptr) return false;
    const auto add = [&](const InputRange& range) {
        return profile->setDimensions(range.name, Selector::kMIN, dims_of(range.least)) &&
               profile->setDimensions(range.name, Selector::kOPT, dims_of(range.usual)) &&
               profile->setDimensions(range.name, Selector::kMAX, dims_of(range.most));
    };
    return std::all_of(request.ranges, request.ranges + request.range_count, add) &&
           config.addOptimizationProfile(profile) >= 0;
}

void configure(nv::IBuilderConfig& config, const BuildRequest& request) {
#if NV_TENSORRT_MAJOR == 8
    config.setMaxWorkspaceSize(request.workspace_bytes);
#else
    config.setMemoryPoolLimit(nv::MemoryPoolType::kWORKSPACE, request.workspace_bytes);
#endif
    if (!request.tf32) config.clearFlag(nv::BuilderFlag::kTF32);
#if NV_TENSORRT_MAJOR < 11
    if (request.fp16) config.setFlag(nv::BuilderFlag::kFP16);
    if (request.int8) config.setFlag(nv::BuilderFlag::kINT8);
#endif
}

nv::NetworkDefinitionCreationFlags network_flags() {
#if NV_TENSORRT_MAJOR < 10
    return 1U << static_cast<unsigned>(nv::NetworkDefinitionCreationFlag::kEXPLICIT_BATCH);
#else
    return 0;
#endif
}

bool build(const BuildRequest* request) {
    const auto builder = create<nv::IBuilder>(request->create_builder);
    if (!builder) return false;
    const std::unique_ptr<nv::INetworkDefinition> network(
        builder->createNetworkV2(network_flags()));
    const std::unique_ptr<nv::IBuilderConfig> config(builder->createBuilderConfig());
    if (!network || !config) return false;

    auto* create_parser =
        reinterpret_cast<decltype(&createNvOnnxParser_INTERNAL)>(request->create_parser);
    // It holds the weights, so it has to last until the plan is made.
    const std::unique_ptr<nvonnxparser::IParser> parser(static_cast<nvonnxparser::IParser*>(
        create_parser(network.get(), logger, NV_ONNX_PARSER_VERSION)));
    if (!parser || !parse(*parser, *request)) return false;

    configure(*config, *request);
    if (!add_profile(*builder, *config, *request)) return false;
    const std::unique_ptr<nv::IHostMemory> plan(builder->buildSerializedNetwork(*network, *config));
    if (!plan) return false;
    request->receive(request->receiver, plan->data(), plan->size());
    return true;
}

bool add_plugins(void* initialise) {
    // Its header comes in a package of its own, so the signature is written out.
    return reinterpret_cast<bool (*)(void*, const char*)>(initialise)(logger, "");
}

void set_log(void (*log)(std::int32_t, const char*)) {
    static_cast<Logger*>(logger)->forward = log;
}

void close_engine(Engine* engine) { delete engine; }

void close_context(Context* context) { delete context; }

} // namespace

const Adapter* kernhost_tensorrt_adapter() {
    static const Adapter adapter{interface_version, NV_TENSORRT_MAJOR, NV_TENSORRT_MINOR,
                                 set_log,           add_plugins,       build,
                                 open_engine,       close_engine,      tensor_count,
                                 describe,          open_context,      close_context,
                                 set_shape,         get_shape,         enqueue};
    return &adapter;
}

} // namespace kernhost::tensorrt::abi
