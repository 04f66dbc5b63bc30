// A bare TensorRT 8.5 engine that takes and gives halves, timed as a CUDA graph on one stream.
//
// usage: tensorrt_peer time ENGINE
//        tensorrt_peer build ENGINE MODEL.onnx BATCH
//
// `time` prints the release, and then the microseconds of one run for each of several windows.
// `build` takes minutes, and other work on the GPU meanwhile spoils its choice of kernels. It saves
// its measurements in ENGINE.timings as it goes, for the next try if this one is stopped.
//
// nvcc -O2 -std=c++17 -I HEADERS -L LIBRARIES tensorrt_peer.cu -lnvinfer -lnvonnxparser

#include <NvInfer.h>
#include <NvOnnxParser.h>
#include <cuda_fp16.h>
#include <cuda_runtime.h>

#include <chrono>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <functional>
#include <memory>
#include <numeric>
#include <random>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

namespace {

using namespace nvinfer1;
using Clock = std::chrono::steady_clock;

void require(bool succeeded, const std::string& what) {
    if (!succeeded) throw std::runtime_error("could not " + what);
}

void check(cudaError_t status) {
    if (status != cudaSuccess) throw std::runtime_error(cudaGetErrorString(status));
}

template <class Object> std::unique_ptr<Object> own(Object* object, const std::string& what) {
    require(object != nullptr, what);
    return std::unique_ptr<Object>(object);
}

double seconds_since(Clock::time_point start) {
    return std::chrono::duration<double>(Clock::now() - start).count();
}

/// Empty if there is no such file.
std::vector<char> read_file(const std::string& path) {
    std::ifstream file(path, std::ios::binary);
    return {std::istreambuf_iterator<char>(file), {}};
}

void replace_file(const std::string& path, const IHostMemory& bytes) {
    std::ofstream file(path + ".part", std::ios::binary);
    file.write(static_cast<const char*>(bytes.data()), static_cast<std::streamsize>(bytes.size()));
    require(file.flush().good(), "write " + path);
    std::filesystem::rename(path + ".part", path);
}

struct Log final : ILogger {
    /// Release 8.5 reports its progress in no other way than through its log.
    std::function<void()> before_each_layer;

    void log(Severity severity, const char* text) noexcept override {
        if (severity <= Severity::kERROR) std::fprintf(stderr, "TensorRT: %s\n", text);
        if (before_each_layer &&
            std::string_view(text).find("Computing costs") != std::string::npos) {
            before_each_layer();
        }
    }
};

/// Gives the network its batch size, and halves throughout. The builder then spends no time on
/// measuring fp32 kernels.
void prepare(INetworkDefinition& network, int batch) {
    auto& input = *network.getInput(0);
    auto shape = input.getDimensions();
    require(shape.d[0] < 0 || shape.d[0] == batch, "change the model's fixed batch size");
    shape.d[0] = batch;
    input.setDimensions(shape);
    input.setType(DataType::kHALF);
    for (int index = 0; index < network.getNbOutputs(); ++index) {
        network.getOutput(index)->setType(DataType::kHALF);
    }
    for (int index = 0; index < network.getNbLayers(); ++index) {
        auto& layer = *network.getLayer(index);
        const auto kind = layer.getType();
        const bool computes = kind == LayerType::kCONVOLUTION || kind == LayerType::kACTIVATION ||
                              kind == LayerType::kELEMENTWISE || kind == LayerType::kPOOLING;
        if (computes && layer.getOutput(0)->getType() == DataType::kFLOAT) {
            layer.setPrecision(DataType::kHALF);
        }
    }
}

void build(const std::string& engine, const char* model, int batch) {
    Log log;
    const auto builder = own(createInferBuilder(log), "start TensorRT's builder");
    builder->setMaxThreads(static_cast<int>(std::thread::hardware_concurrency()));
    const auto explicit_batch = 1U << int(NetworkDefinitionCreationFlag::kEXPLICIT_BATCH);
    const auto network = own(builder->createNetworkV2(explicit_batch), "make a network");
    const auto parser = own(nvonnxparser::createParser(*network, log), "make a parser");
    require(parser->parseFromFile(model, int(ILogger::Severity::kERROR)), "read the model");
    prepare(*network, batch);

    const auto config = own(builder->createBuilderConfig(), "configure the builder");
    config->setFlag(BuilderFlag::kFP16);
    config->setFlag(BuilderFlag::kPREFER_PRECISION_CONSTRAINTS);
    // Only its own kernels, as from release 10 on, and none from cuBLAS or cuDNN.
    config->setTacticSources(1U << int(TacticSource::kEDGE_MASK_CONVOLUTIONS) |
                             1U << int(TacticSource::kJIT_CONVOLUTIONS));
    const auto timings = engine + ".timings";
    const auto earlier = read_file(timings);
    const auto cache =
        own(config->createTimingCache(earlier.data(), earlier.size()), "read timings");
    require(config->setTimingCache(*cache, false), "use " + timings + "; delete it");

    const auto started = Clock::now();
    auto saved = started;
    int layers = 0;
    log.before_each_layer = [&] {
        ++layers;
        if (seconds_since(saved) < 15) return;
        const auto bytes = own(cache->serialize(), "save the timings");
        replace_file(timings, *bytes);
        saved = Clock::now();
        std::fprintf(stderr, "%.0f s: %d layers begun, %zu bytes of timings\n",
                     seconds_since(started), layers, bytes->size());
    };
    replace_file(engine, *own(builder->buildSerializedNetwork(*network, *config), "build"));
    log.before_each_layer = {};
    replace_file(timings, *own(cache->serialize(), "save the timings"));
    std::fprintf(stderr, "built in %.0f s\n", seconds_since(started));
}

using DeviceMemory = std::unique_ptr<void, decltype(&cudaFree)>;

/// Noise, since a GPU multiplies zeros faster than it does real values.
DeviceMemory noise_of(const Dims& shape) {
    std::vector<__half> values(
        std::accumulate(shape.d, shape.d + shape.nbDims, std::size_t{1}, std::multiplies<>()));
    std::minstd_rand random;
    for (auto& value : values) value = std::uniform_real_distribution<float>()(random);
    void* address = nullptr;
    const auto bytes = values.size() * sizeof(__half);
    check(cudaMalloc(&address, bytes));
    DeviceMemory memory(address, cudaFree);
    check(cudaMemcpy(address, values.data(), bytes, cudaMemcpyHostToDevice));
    return memory;
}

void time_engine(const std::string& path) {
    Log log;
    const auto plan = read_file(path);
    const auto runtime = own(createInferRuntime(log), "start TensorRT");
    const auto engine =
        own(runtime->deserializeCudaEngine(plan.data(), plan.size()), "load " + path);
    const auto context = own(engine->createExecutionContext(), "make an execution context");
    std::vector<DeviceMemory> tensors;
    for (int index = 0; index < engine->getNbIOTensors(); ++index) {
        const auto* name = engine->getIOTensorName(index);
        require(engine->getTensorDataType(name) == DataType::kHALF, "give it halves");
        tensors.push_back(noise_of(engine->getTensorShape(name)));
        context->setTensorAddress(name, tensors.back().get());
    }

    cudaStream_t stream = nullptr;
    check(cudaStreamCreate(&stream));
    require(context->enqueueV3(stream), "run the engine");
    check(cudaStreamSynchronize(stream));
    cudaGraph_t graph = nullptr;
    cudaGraphExec_t ready = nullptr;
    check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    require(context->enqueueV3(stream), "record the engine");
    check(cudaStreamEndCapture(stream, &graph));
    check(cudaGraphInstantiateWithFlags(&ready, graph, 0));

    const int release = getInferLibVersion();
    std::printf("%d.%d.%d\n", release / 1000, release / 100 % 10, release % 100);
    constexpr int windows = 7;
    constexpr int runs = 50;
    for (int window = 0; window <= windows; ++window) {
        const auto started = Clock::now();
        for (int run = 0; run < runs; ++run) check(cudaGraphLaunch(ready, stream));
        check(cudaStreamSynchronize(stream));
        // The first window only warms the GPU up.
        if (window > 0) std::printf("%.2f\n", seconds_since(started) / runs * 1e6);
    }
}

} // namespace

int main(int count, char** words) try {
    if (count == 3 && std::string_view(words[1]) == "time") {
        time_engine(words[2]);
    } else if (count == 5 && std::string_view(words[1]) == "build") {
        build(words[2], words[3], std::stoi(words[4]));
    } else {
        throw std::runtime_error("give `time ENGINE` or `build ENGINE MODEL.onnx BATCH`");
    }
    return 0;
} catch (const std::exception& error) {
    std::fprintf(stderr, "tensorrt_peer: %s\n", error.what());
    return 1;
}
