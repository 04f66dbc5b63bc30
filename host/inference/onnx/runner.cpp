#include "inference/onnx/runner.hpp"

#include "core/error.hpp"
#include "core/hang_detector.hpp"
#include "device/work_queue.hpp"

#include <algorithm>

namespace kernhost::onnx {
namespace {

/// The runtime never frees a CUDA graph, so shapes beyond these run without one.
constexpr std::size_t max_graph_shapes = 16;
constexpr std::size_t max_known_shapes = 256;

struct BoundArrays {
    std::vector<Array> inputs;
    std::vector<Array> outputs;
    Binding binding;
};

/// A CUDA graph is tied to its addresses. The first arrays of a shape get one. Any others, as
/// when a script keeps each frame's tensor, are copied through one private set.
struct ShapeGraphs {
    BoundArrays first;
    std::optional<BoundArrays> staging;
};

class Runner final : public ModelRunner {
public:
    Runner(std::shared_ptr<const Session> session, DeviceResources resources,
           std::shared_ptr<Stream> stream)
        : stream_(std::move(stream)), resources_(std::move(resources)),
          session_(std::move(session)) {}

    std::vector<Shape> output_shapes(const std::vector<Shape>& input_shapes) override {
        std::vector<Shape> shapes;
        for (const auto& output : session_->info().outputs) {
            // A model that gives no shape at all looks like one that gives a scalar.
            if (output.shape.empty() || std::ranges::min(output.shape) < 0) {
                return shapes_by_trial(input_shapes);
            }
            shapes.push_back(output.shape);
        }
        return shapes;
    }

    void warm_up() override {
        std::vector<Shape> shapes;
        for (const auto& input : session_->info().inputs) {
            auto& shape = shapes.emplace_back(input.shape);
            if (!shape.empty() && shape.front() < 0) shape.front() = 1;
            if (std::ranges::any_of(shape, [](auto size) { return size < 0; })) return;
        }
        shapes_by_trial(shapes);
    }

    void run(std::span<const Array> inputs, std::span<const Array> outputs) override {
        auto* graphs = graphs_for(inputs, outputs);
        if (graphs == nullptr) {
            run_bound(session_->bind(inputs, outputs, -1));
        } else if (std::ranges::equal(graphs->first.inputs, inputs) &&
                   std::ranges::equal(graphs->first.outputs, outputs)) {
            run_bound(graphs->first.binding);
        } else {
            if (!graphs->staging) graphs->staging = bind_graph(like(inputs), like(outputs));
            copy_each(graphs->staging->inputs, inputs);
            run_bound(graphs->staging->binding);
            copy_each(outputs, graphs->staging->outputs);
        }
    }

private:
    ShapeGraphs* graphs_for(std::span<const Array> inputs, std::span<const Array> outputs) {
        if (!session_->uses_graphs()) return nullptr;
        for (auto& graphs : graphs_) {
            if (std::ranges::equal(graphs.first.inputs, inputs, {}, &Array::shape, &Array::shape)) {
                return &graphs;
            }
        }
        if (graphs_.size() == max_graph_shapes) return nullptr;
        return &graphs_.emplace_back(
            bind_graph({inputs.begin(), inputs.end()}, {outputs.begin(), outputs.end()}));
    }

    BoundArrays bind_graph(std::vector<Array> inputs, std::vector<Array> outputs) {
        auto binding = session_->bind(inputs, outputs, ++last_graph_id_);
        return {std::move(inputs), std::move(outputs), std::move(binding)};
    }

    void run_bound(const Binding& binding) {
        const HangDetector::Excuse running_or_tuning;
        resources_.device->bind_thread();
        try {
            session_->run(binding);
        } catch (const Error& error) {
            throw Error("{}: the model failed: {}", session_->info().file.string(),
                        std::string_view(error.what()));
        }
    }

    Array zeros(const Shape& shape, DType dtype) {
        auto array = allocate_array(*resources_.memory, shape, dtype);
        run_operation(stream_, {Fill{array.address, array.bytes()}, {{array.buffer}}});
        return array;
    }

    std::vector<Array> like(std::span<const Array> arrays) {
        std::vector<Array> made;
        for (const auto& array : arrays) made.push_back(zeros(array.shape, array.dtype));
        return made;
    }

    void copy_each(std::span<const Array> destinations, std::span<const Array> sources) {
        for (std::size_t index = 0; index < sources.size(); ++index) {
            stream_->submit(
                Copy{destinations[index].address, sources[index].address, sources[index].bytes()});
        }
    }

    std::vector<Shape> shapes_by_trial(const std::vector<Shape>& input_shapes) {
        if (const auto known = tried_.find(input_shapes); known != tried_.end()) {
            return known->second;
        }
        std::vector<Array> inputs;
        inputs.reserve(input_shapes.size());
        for (const auto& shape : input_shapes) {
            inputs.push_back(zeros(shape, session_->info().inputs[inputs.size()].dtype));
        }
        const auto binding = session_->bind(inputs, {}, -1);
        run_bound(binding);
        if (tried_.size() == max_known_shapes) tried_.clear();
        return tried_[input_shapes] = session_->output_shapes(binding);
    }

    std::shared_ptr<Stream> stream_; // First, because the session uses it to the end.
    DeviceResources resources_;
    std::shared_ptr<const Session> session_;
    std::vector<ShapeGraphs> graphs_;
    int last_graph_id_ = 0;
    std::map<std::vector<Shape>, std::vector<Shape>> tried_;
};

} // namespace

std::unique_ptr<ModelRunner> make_runner(std::shared_ptr<const Session> session,
                                         DeviceResources resources,
                                         std::shared_ptr<Stream> stream) {
    return std::make_unique<Runner>(std::move(session), std::move(resources), std::move(stream));
}

} // namespace kernhost::onnx
