#pragma once

#include "core/files.hpp"
#include "device/array.hpp"

#include <map>

// The seam between the pipeline and an inference runtime.

namespace kernhost {

struct TensorInfo {
    std::string name;
    /// -1 where the model leaves a size free.
    Shape shape;
    DType dtype;
};

struct ModelInfo {
    fs::path file;
    std::vector<TensorInfo> inputs;
    std::vector<TensorInfo> outputs;
    std::map<std::string, std::string> metadata;
    /// What runs it, as in "TensorRT 10.3.0".
    std::string runtime;
};

/// How a GPU does float32 arithmetic. The cpu device always uses fp32, and only TensorRT before
/// release 11 can lower it to fp16.
enum class Precision : std::uint8_t { fp32, tf32, fp16 };

/// A model bound to one stream. One thread at a time uses it.
class ModelRunner : Immovable {
public:
    virtual ~ModelRunner() = default;

    virtual std::vector<Shape> output_shapes(const std::vector<Shape>& input_shapes) = 0;
    /// Does what it can of the first run's tuning now, so that frames need not wait for it.
    virtual void warm_up() = 0;
    /// Queues one run. The arrays are contiguous, in the model's order and shapes. It is fastest
    /// when they are the same arrays every time.
    virtual void run(std::span<const Array> inputs, std::span<const Array> outputs) = 0;
};

class Model : Immovable {
public:
    virtual ~Model() = default;

    [[nodiscard]] virtual const ModelInfo& info() const = 0;
    /// Throws InputError when the model cannot run on the device.
    [[nodiscard]] virtual std::unique_ptr<ModelRunner>
    make_runner(std::shared_ptr<Stream> stream) const = 0;
};

} // namespace kernhost
