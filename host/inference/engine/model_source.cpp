#include "inference/engine/model_source.hpp"

#include "core/hash.hpp"
#include "inference/engine/passes/passes.hpp"
#include "inference/graph/lower.hpp"

#include <algorithm>

namespace kernhost::engine {

ModelSource::ModelSource(const ModelRequest& request)
    : file_(request.file, request.bytes),
      precision_(request.precision == Precision::automatic ? Precision::fp16 : request.precision) {
    graph::require_known_operators(file_);
    Hasher hasher;
    hasher.add(*request.bytes);
    for (const auto& name : file_.weight_files()) {
        const auto path = (request.file.parent_path() / name).lexically_normal();
        if (const auto& bytes = weight_files_[path] = request.read_file(path)) hasher.add(*bytes);
    }
    hash_ = hasher.hex();
}

bool ModelSource::has_free_batch() const {
    const auto& inputs = file_.info().inputs;
    const auto is_free = [](const TensorInfo& input) {
        return !input.shape.empty() && input.shape.front() < 0;
    };
    return !inputs.empty() && inputs.front().shape.size() == 4 &&
           std::ranges::all_of(inputs, is_free);
}

std::optional<std::vector<Shape>> ModelSource::fixed_shapes() const {
    std::vector<Shape> shapes;
    for (const auto& input : file_.info().inputs) {
        auto& shape = shapes.emplace_back(input.shape);
        if (!shape.empty() && shape.front() < 0) shape.front() = 1;
        if (std::ranges::any_of(shape, [](auto size) { return size < 0; })) return std::nullopt;
    }
    return shapes;
}

Stack ModelSource::stack_of(std::vector<Shape> inputs) const {
    const auto& first = file_.info().inputs.front().shape;
    auto frames = has_free_batch() || (!first.empty() && first.front() == 1) ? inputs[0][0] : 1;
    const auto has_a_row_each = [&](const Shape& shape) { return shape.front() == frames; };
    if (has_free_batch() && !std::ranges::all_of(inputs, has_a_row_each)) frames = 1;
    for (auto& shape : inputs) {
        if (frames > 1) shape.front() /= frames;
    }
    // A pair goes with the batches too if it has yet to be shown that frames do not mix.
    const bool is_batch = frames > (has_free_batch() ? 1 : 2);
    return {frames, std::move(inputs), is_batch ? Batching::batches : Batching::single};
}

std::shared_ptr<const Graph> ModelSource::graph_for(std::span<const Shape> inputs) const {
    auto graph = graph::lower(file_, inputs, [&](const fs::path& path) {
        const auto found = weight_files_.find(path.lexically_normal());
        return found != weight_files_.end() ? found->second : nullptr;
    });
    for (const auto output : graph.outputs) {
        if (graph[output].count() > 0) continue;
        throw graph::Unsupported("{} gives an empty output", graph[output].origin);
    }
    return std::make_shared<Graph>(optimised(std::move(graph)));
}

std::string ModelSource::key_for(std::span<const Shape> inputs, Batching batching) const {
    Hasher hasher;
    hasher.add(formatted("{} {} {}", hash_, static_cast<int>(precision_), usual_frames(batching)));
    for (const auto& shape : inputs) hasher.add(shape_text(shape));
    return hasher.hex();
}

} // namespace kernhost::engine
