#pragma once

#include "inference/tensorrt/engine.hpp"

namespace kernhost::tensorrt {

/// How many rows of the first axis `engine` takes at once from inputs of these shapes: all of them,
/// or its largest batch. Empty if they are outside its profile.
std::optional<std::int64_t> rows_at_once(const Engine& engine, const ModelInfo& model,
                                         const std::vector<Shape>& inputs);

/// An engine's execution context, on one stream. Shapes and arrays are in the order of `model`,
/// and are ones that the engine takes. Every function throws Error.
class Execution : Immovable {
public:
    Execution(const std::shared_ptr<Engine>& engine, const ModelInfo& model,
              std::shared_ptr<Stream> stream);

    [[nodiscard]] const Engine& engine() const { return *engine_; }
    [[nodiscard]] std::vector<Shape> output_shapes(const std::vector<Shape>& inputs);
    /// One run, within the engine's profile.
    void enqueue(std::span<const Array> inputs, std::span<const Array> outputs);

private:
    void set_shapes(const std::vector<Shape>& inputs);
    DevicePtr aligned(const Array& array, std::size_t tensor);

    std::shared_ptr<Stream> stream_;
    std::shared_ptr<Engine> engine_;
    const abi::Adapter& adapter_;
    std::shared_ptr<abi::Context> context_;
    /// The engine's index of each of the model's.
    std::vector<std::size_t> inputs_;
    std::vector<std::size_t> outputs_;
    std::vector<Shape> current_shapes_;
    bool has_run_at_these_shapes_ = false;
    /// For each tensor, what an array that is not aligned is copied through.
    std::vector<std::shared_ptr<Buffer>> staging_;
};

} // namespace kernhost::tensorrt
