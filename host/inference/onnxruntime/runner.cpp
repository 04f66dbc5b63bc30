#include "inference/onnxruntime/runner.hpp"

#include "core/error.hpp"
#include "core/hang_detector.hpp"
#include "device/work_queue.hpp"

#include <algorithm>
#include <list>

namespace kernhost::onnx {
namespace {

/// Each costs a session, so shapes beyond these run without a graph.
constexpr std::size_t max_graph_shapes = 8;
constexpr std::size_t max_known_shapes = 256;

/// A CUDA graph reads scratch memory that its session gives to any other run, such as the table
/// of a Concat's inputs. So a session that has captured one runs nothing else.
struct ShapeGraph {
    std::shared_ptr<const Session> session;
    std::vector<Array> inputs;
    std::vector<Array> outputs;
    Binding binding;
    /// A graph is tied to its addresses. At first they are the caller's. Once others come, as when
    /// a script keeps each frame's tensor, they are a private set that all are copied through.
    bool staged = false;
};

class Runner final : public LibraryRunner {
public:
    Runner(OpenSession open, DeviceResources resources, std::shared_ptr<Stream> stream)
        : stream_(std::move(stream)), resources_(std::move(resources)), open_(std::move(open)),
          spare_(open_()), info_(spare_->info()), uses_graphs_(spare_->uses_graphs()) {}

    std::vector<Shape> output_shapes(const std::vector<Shape>& input_shapes) override {
        std::vector<Shape> shapes;
        for (const auto& output : info_.outputs) {
            // A model that gives no shape at all looks like one that gives a scalar.
            if (output.shape.empty() || std::ranges::min(output.shape) < 0) {
                return shapes_by_trial(input_shapes);
            }
            shapes.push_back(output.shape);
        }
        return shapes;
    }

    void warm_up() override {
        if (resources_.device->info().kind == DeviceKind::cpu) return; // It tunes nothing there.
        std::vector<Shape> shapes;
        for (const auto& input : info_.inputs) {
            auto& shape = shapes.emplace_back(input.shape);
            if (!shape.empty() && shape.front() < 0) shape.front() = 1;
            if (std::ranges::any_of(shape, [](auto size) { return size < 0; })) return;
        }
        shapes_by_trial(shapes);
    }

    void run(std::span<const Array> inputs, std::span<const Array> outputs) override {
        const auto* graph = graph_for(inputs, outputs);
        if (graph == nullptr) {
            run_bound(spare(), spare().bind(inputs, outputs, -1));
            return;
        }
        if (graph->staged) copy_each(graph->inputs, inputs);
        run_bound(*graph->session, graph->binding);
        if (graph->staged) copy_each(outputs, graph->outputs);
    }

private:
    /// The session that has no graph.
    const Session& spare() {
        if (!spare_) spare_ = open_();
        return *spare_;
    }

    const ShapeGraph* graph_for(std::span<const Array> inputs, std::span<const Array> outputs) {
        if (!uses_graphs_) return nullptr;
        const auto graph = std::ranges::find_if(graphs_, [&](const ShapeGraph& each) {
            return std::ranges::equal(each.inputs, inputs, {}, &Array::shape, &Array::shape);
        });
        if (graph == graphs_.end()) {
            if (graphs_.size() == max_graph_shapes) return nullptr;
            return &add_graph({inputs.begin(), inputs.end()}, {outputs.begin(), outputs.end()},
                              false);
        }
        if (graph->staged || (std::ranges::equal(graph->inputs, inputs) &&
                              std::ranges::equal(graph->outputs, outputs))) {
            return &*graph;
        }
        stream_->synchronize(); // Its session is about to go.
        graphs_.erase(graph);
        return &add_graph(like(inputs), like(outputs), true);
    }

    const ShapeGraph& add_graph(std::vector<Array> inputs, std::vector<Array> outputs,
                                bool staged) {
        auto binding = spare().bind(inputs, outputs, 1);
        return graphs_.emplace_back(std::move(spare_), std::move(inputs), std::move(outputs),
                                    std::move(binding), staged);
    }

    void run_bound(const Session& session, const Binding& binding) const {
        const HangDetector::Excuse running_or_tuning;
        resources_.device->bind_thread();
        try {
            session.run(binding);
        } catch (const Error& error) {
            throw Error("{}: the model failed: {}", info_.file.string(),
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
            inputs.push_back(zeros(shape, info_.inputs[inputs.size()].dtype));
        }
        const auto binding = spare().bind(inputs, {}, -1);
        run_bound(spare(), binding);
        if (tried_.size() == max_known_shapes) tried_.clear();
        return tried_[input_shapes] = spare().output_shapes(binding);
    }

    std::shared_ptr<Stream> stream_; // First, because the sessions use it to the end.
    DeviceResources resources_;
    OpenSession open_;
    std::shared_ptr<const Session> spare_;
    ModelInfo info_;
    bool uses_graphs_;
    std::list<ShapeGraph> graphs_;
    std::map<std::vector<Shape>, std::vector<Shape>> tried_;
};

} // namespace

std::unique_ptr<LibraryRunner> make_runner(OpenSession open, DeviceResources resources,
                                           std::shared_ptr<Stream> stream) {
    return std::make_unique<Runner>(std::move(open), std::move(resources), std::move(stream));
}

} // namespace kernhost::onnx
