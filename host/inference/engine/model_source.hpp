#pragma once

#include "inference/engine/plan/plan.hpp"
#include "inference/graph/onnx_file.hpp"
#include "inference/load_model.hpp"

namespace kernhost::engine {

/// A run's inputs, as a number of frames that each go through the same plan.
struct Stack {
    std::int64_t frames = 1;
    /// One frame's.
    std::vector<Shape> inputs;
    Batching batching = Batching::single;
};

/// An ONNX file with its outside weights: all that plans are made from.
class ModelSource : Immovable {
public:
    /// Throws InputError for a damaged model, and graph::Unsupported for an unknown operator.
    explicit ModelSource(const ModelRequest& request);

    [[nodiscard]] const graph::OnnxFile& file() const { return file_; }
    [[nodiscard]] std::string name() const { return file_.info().file.filename(); }
    /// Never `automatic`.
    [[nodiscard]] Precision precision() const { return precision_; }

    /// Whether the model takes pictures in a batch of any size. It is then planned for one, as a
    /// model with a batch of 1 is, and that plan runs each frame.
    [[nodiscard]] bool has_free_batch() const;
    /// The inputs' shapes for one frame, if the model leaves nothing else free.
    [[nodiscard]] std::optional<std::vector<Shape>> fixed_shapes() const;

    /// `inputs` are a whole batch's, as a ModelRunner gets them.
    [[nodiscard]] Stack stack_of(std::vector<Shape> inputs) const;

    /// Ready for planning. Throws graph::Unsupported, or InputError if the shapes do not fit.
    [[nodiscard]] std::shared_ptr<const Graph> graph_for(std::span<const Shape> inputs) const;
    /// Names a plan by the model's contents, so it is the same on every machine.
    [[nodiscard]] std::string key_for(std::span<const Shape> inputs, Batching batching) const;

private:
    graph::OnnxFile file_;
    std::map<fs::path, std::shared_ptr<const std::string>> weight_files_;
    Precision precision_;
    std::string hash_;
};

} // namespace kernhost::engine
