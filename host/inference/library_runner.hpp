#pragma once

#include "inference/model.hpp"

namespace kernhost {

/// A model in an outside library, which gives one stream its work itself. Unlike a ModelRunner, it
/// takes only the shapes that the model declares.
class LibraryRunner : Immovable {
public:
    virtual ~LibraryRunner() = default;

    virtual std::vector<Shape> output_shapes(const std::vector<Shape>& input_shapes) = 0;
    /// Does what it can of the first run's tuning. It is called once, before anything else.
    virtual void warm_up() = 0;
    /// Queues one run. It is fastest when the arrays are the same every time.
    virtual void run(std::span<const Array> inputs, std::span<const Array> outputs) = 0;
};

/// Makes it take whole batches: a model whose batch size is fixed at 1 runs once for each frame.
std::unique_ptr<ModelRunner> taking_batches(std::unique_ptr<LibraryRunner> runner,
                                            const ModelInfo& model);

} // namespace kernhost
