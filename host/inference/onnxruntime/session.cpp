#include "inference/onnxruntime/session.hpp"

#include "core/error.hpp"

#include <algorithm>
#include <array>

namespace kernhost::onnx {
namespace {

struct ElementType {
    ONNXTensorElementDataType code;
    DType dtype;
};

constexpr std::array<ElementType, 12> element_types{{
    {ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT, {'f', 4}},
    {ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT16, {'f', 2}},
    {ONNX_TENSOR_ELEMENT_DATA_TYPE_DOUBLE, {'f', 8}},
    {ONNX_TENSOR_ELEMENT_DATA_TYPE_BOOL, {'b', 1}},
    {ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT8, {'u', 1}},
    {ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT16, {'u', 2}},
    {ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT32, {'u', 4}},
    {ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT64, {'u', 8}},
    {ONNX_TENSOR_ELEMENT_DATA_TYPE_INT8, {'i', 1}},
    {ONNX_TENSOR_ELEMENT_DATA_TYPE_INT16, {'i', 2}},
    {ONNX_TENSOR_ELEMENT_DATA_TYPE_INT32, {'i', 4}},
    {ONNX_TENSOR_ELEMENT_DATA_TYPE_INT64, {'i', 8}},
}};

void add_cuda_provider(const Runtime& runtime, OrtSessionOptions* options, const GpuSettings& gpu) {
    const auto& api = runtime.api();
    const auto cuda = runtime.make(api.ReleaseCUDAProviderOptions, api.CreateCUDAProviderOptions);
    const auto ordinal = std::to_string(gpu.ordinal);
    const std::array keys{"device_id", "enable_cuda_graph", "use_tf32"};
    const std::array values{ordinal.c_str(), gpu.graph ? "1" : "0",
                            gpu.precision == Precision::fp32 ? "0" : "1"};
    runtime.check(
        api.UpdateCUDAProviderOptions(cuda.get(), keys.data(), values.data(), keys.size()));
    runtime.check(api.UpdateCUDAProviderOptionsWithValue(cuda.get(), "user_compute_stream",
                                                         reinterpret_cast<void*>(gpu.stream)));
    runtime.check(api.SessionOptionsAppendExecutionProvider_CUDA_V2(options, cuda.get()));
}

Owned<OrtSession> open_session(const Runtime& runtime, const ModelFile& file,
                               const std::optional<GpuSettings>& gpu, Rewriting rewriting) {
    const auto& api = runtime.api();
    const auto options = runtime.make(api.ReleaseSessionOptions, api.CreateSessionOptions);
    const auto set = [&](const char* key, const char* value) {
        runtime.check(api.AddSessionConfigEntry(options.get(), key, value));
    };
    set("session.model_external_initializers_file_folder_path", file.path.parent_path().c_str());
    // Spinning threads would take the cores from the decoder and the cpu device's kernels.
    set("session.intra_op.allow_spinning", "0");
    if (rewriting == Rewriting::none) {
        runtime.check(api.SetSessionGraphOptimizationLevel(options.get(), ORT_DISABLE_ALL));
    }
    if (gpu) {
        runtime.check(api.SetIntraOpNumThreads(options.get(), 1));
        add_cuda_provider(runtime, options.get(), *gpu);
    }
    return runtime.make(api.ReleaseSession, api.CreateSessionFromArray, runtime.environment(),
                        file.bytes->data(), file.bytes->size(), options.get());
}

OrtAllocator* host_allocator(const Runtime& runtime) {
    OrtAllocator* allocator = nullptr;
    runtime.check(runtime.api().GetAllocatorWithDefaultOptions(&allocator));
    return allocator;
}

std::string take_text(const Runtime& runtime, char* text) {
    std::string copy = text;
    runtime.check(runtime.api().AllocatorFree(host_allocator(runtime), text));
    return copy;
}

Shape shape_of(const Runtime& runtime, const OrtTensorTypeAndShapeInfo* tensor) {
    std::size_t rank = 0;
    runtime.check(runtime.api().GetDimensionsCount(tensor, &rank));
    Shape shape(rank);
    runtime.check(runtime.api().GetDimensions(tensor, shape.data(), rank));
    return shape;
}

std::vector<TensorInfo> read_tensors(const Runtime& runtime, const OrtSession* session,
                                     bool inputs) {
    const auto& api = runtime.api();
    std::size_t count = 0;
    runtime.check((inputs ? api.SessionGetInputCount : api.SessionGetOutputCount)(session, &count));
    std::vector<TensorInfo> tensors(count);
    for (std::size_t index = 0; index < count; ++index) {
        char* name = nullptr;
        runtime.check((inputs ? api.SessionGetInputName : api.SessionGetOutputName)(
            session, index, host_allocator(runtime), &name));
        tensors[index].name = take_text(runtime, name);

        const auto type = runtime.make(
            api.ReleaseTypeInfo,
            inputs ? api.SessionGetInputTypeInfo : api.SessionGetOutputTypeInfo, session, index);
        const OrtTensorTypeAndShapeInfo* tensor = nullptr;
        runtime.check(api.CastTypeInfoToTensorInfo(type.get(), &tensor));
        auto code = ONNX_TENSOR_ELEMENT_DATA_TYPE_UNDEFINED;
        if (tensor != nullptr) runtime.check(api.GetTensorElementType(tensor, &code));
        const auto* known = std::ranges::find(element_types, code, &ElementType::code);
        if (known == element_types.end()) {
            throw Error("'{}' is not a tensor of numbers", tensors[index].name);
        }
        tensors[index].dtype = known->dtype;
        tensors[index].shape = shape_of(runtime, tensor);
    }
    return tensors;
}

std::map<std::string, std::string> read_metadata(const Runtime& runtime,
                                                 const OrtSession* session) {
    const auto& api = runtime.api();
    auto* allocator = host_allocator(runtime);
    const auto all = runtime.make(api.ReleaseModelMetadata, api.SessionGetModelMetadata, session);
    char** keys = nullptr;
    std::int64_t count = 0;
    runtime.check(api.ModelMetadataGetCustomMetadataMapKeys(all.get(), allocator, &keys, &count));
    std::map<std::string, std::string> metadata;
    for (char* key : std::span(keys, count)) {
        char* value = nullptr;
        runtime.check(api.ModelMetadataLookupCustomMetadataMap(all.get(), allocator, key, &value));
        metadata[take_text(runtime, key)] = take_text(runtime, value);
    }
    if (keys != nullptr) runtime.check(api.AllocatorFree(allocator, static_cast<void*>(keys)));
    return metadata;
}

std::vector<Owned<OrtValue>> bound_outputs(const Runtime& runtime, const Binding& binding) {
    const auto& api = runtime.api();
    auto* allocator = host_allocator(runtime);
    OrtValue** values = nullptr;
    std::size_t count = 0;
    runtime.check(api.GetBoundOutputValues(binding.binding.get(), allocator, &values, &count));
    std::vector<Owned<OrtValue>> owned;
    for (auto* value : std::span(values, count)) owned.emplace_back(value, api.ReleaseValue);
    runtime.check(api.AllocatorFree(allocator, static_cast<void*>(values)));
    return owned;
}

Shape shape_of(const Runtime& runtime, const OrtValue* value) {
    const auto& api = runtime.api();
    const auto tensor =
        runtime.make(api.ReleaseTensorTypeAndShapeInfo, api.GetTensorTypeAndShape, value);
    return shape_of(runtime, tensor.get());
}

} // namespace

Session::Session(std::shared_ptr<const Runtime> runtime, const ModelFile& file,
                 const std::optional<GpuSettings>& gpu, Rewriting rewriting)
    : runtime_(std::move(runtime)), session_(open_session(*runtime_, file, gpu, rewriting)),
      memory_(runtime_->make(runtime_->api().ReleaseMemoryInfo, runtime_->api().CreateMemoryInfo,
                             gpu ? "Cuda" : "Cpu", OrtDeviceAllocator, gpu ? gpu->ordinal : 0,
                             OrtMemTypeDefault)),
      info_{.file = file.path,
            .inputs = read_tensors(*runtime_, session_.get(), true),
            .outputs = read_tensors(*runtime_, session_.get(), false),
            .metadata = read_metadata(*runtime_, session_.get()),
            .runtime = "ONNX Runtime " + runtime_->version()},
      uses_graphs_(gpu && gpu->graph) {}

Binding Session::bind(std::span<const Array> inputs, std::span<const Array> outputs,
                      int graph_id) const {
    const auto& api = runtime_->api();
    Binding made{.values = {},
                 .binding =
                     runtime_->make(api.ReleaseIoBinding, api.CreateIoBinding, session_.get()),
                 .options = runtime_->make(api.ReleaseRunOptions, api.CreateRunOptions)};
    const auto value = [&](const Array& array) {
        const auto code = std::ranges::find(element_types, array.dtype, &ElementType::dtype)->code;
        made.values.push_back(runtime_->make(api.ReleaseValue, api.CreateTensorWithDataAsOrtValue,
                                             memory_.get(), reinterpret_cast<void*>(array.address),
                                             array.bytes(), array.shape.data(), array.shape.size(),
                                             code));
        return made.values.back().get();
    };
    auto* binding = made.binding.get();
    for (std::size_t index = 0; index < inputs.size(); ++index) {
        runtime_->check(
            api.BindInput(binding, info_.inputs[index].name.c_str(), value(inputs[index])));
    }
    for (std::size_t index = 0; index < info_.outputs.size(); ++index) {
        const auto* name = info_.outputs[index].name.c_str();
        runtime_->check(outputs.empty() ? api.BindOutputToDevice(binding, name, memory_.get())
                                        : api.BindOutput(binding, name, value(outputs[index])));
    }
    if (uses_graphs_) {
        const auto set = [&](const char* key, const std::string& text) {
            runtime_->check(api.AddRunConfigEntry(made.options.get(), key, text.c_str()));
        };
        set("gpu_graph_id", std::to_string(graph_id));
        // Only with a graph: without one, this option makes the provider abort the process.
        if (graph_id >= 0) set("disable_synchronize_execution_providers", "1");
    }
    return made;
}

void Session::run(const Binding& binding) const {
    runtime_->check(runtime_->api().RunWithBinding(session_.get(), binding.options.get(),
                                                   binding.binding.get()));
}

std::vector<Shape> Session::output_shapes(const Binding& binding) const {
    std::vector<Shape> shapes;
    for (const auto& value : bound_outputs(*runtime_, binding)) {
        shapes.push_back(shape_of(*runtime_, value.get()));
    }
    return shapes;
}

std::map<std::string, HostTensor> Session::host_outputs(const Binding& binding) const {
    std::map<std::string, HostTensor> tensors;
    auto declared = info_.outputs.begin();
    for (const auto& value : bound_outputs(*runtime_, binding)) {
        const Array view{.shape = shape_of(*runtime_, value.get()), .dtype = declared->dtype};
        void* data = nullptr;
        runtime_->check(runtime_->api().GetTensorMutableData(value.get(), &data));
        const auto* bytes = static_cast<const std::byte*>(data);
        tensors[declared++->name] = {view.shape, view.dtype, {bytes, bytes + view.bytes()}};
    }
    return tensors;
}

} // namespace kernhost::onnx
