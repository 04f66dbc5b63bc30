#pragma once

#include "execution/model_stage.hpp"

namespace kernhost {

/// Times a model alone, for benchmarks: on seeded random inputs, on a stream of its own.
class ModelTimer : Immovable {
public:
    /// With no `input_shapes`, they are the model's own for that many frames. Throws InputError.
    ModelTimer(std::shared_ptr<Context> context, const ModelSpec& spec, std::size_t frames,
               std::optional<std::vector<Shape>> input_shapes);

    [[nodiscard]] const ModelInfo& info() const { return model_.model().info(); }
    /// The mean time of a batch, over `replays` runs back to back. Throws Error after a fault.
    double microseconds(std::size_t replays);
    std::vector<LayerTime> layers() { return runner_->time_layers(input_shapes_); }

private:
    /// Adjacent commands become one graph, and host calls stay as they are.
    void add_steps();
    void run_once();

    std::shared_ptr<Context> context_;
    Snapshot snapshot_;
    PipelineModel model_;
    std::vector<Shape> input_shapes_;
    std::shared_ptr<Stream> stream_;
    std::unique_ptr<ModelRunner> runner_;
    /// Their operands keep the memory alive.
    std::vector<Operation> operations_;
    std::vector<std::variant<std::unique_ptr<Graph>, HostCall>> steps_;
};

} // namespace kernhost
