#include "inference/engine/trust/expectations.hpp"

#include "inference/engine/plan/halves.hpp"
#include "inference/graph/half.hpp"

#include <algorithm>
#include <cstring>

namespace kernhost::engine {
namespace {

constexpr std::int64_t inner_samples = 512;
constexpr std::int64_t output_samples = 4096;
constexpr double most_difference_between_batches = 1e-3;

/// Whether the node chooses among elements, so that a tiny difference may change its result wholly.
bool chooses(const Node& node) {
    const auto* reduce = node.as<graph::Reduce>();
    return node.is<graph::TopK, graph::Suppress>() ||
           (reduce != nullptr && reduce->reduction >= graph::Reduction::arg_min);
}

/// The nodes to compare, with their ONNX names. None follows a choice that cannot be replaced.
std::map<NodeId, std::string> checkpoints(const ModelInfo& model, const Graph& graph) {
    const Fusion fusion(graph);
    std::map<NodeId, std::string> names;
    std::vector<bool> is_steady(graph.nodes.size());
    for (NodeId id = 0; id < graph.nodes.size(); ++id) {
        const auto& node = graph[id];
        const bool is_known = fusion.stored[id] && !node.tensor.empty();
        const bool is_replaced =
            is_known && node.is<graph::TopK>() && node.count() <= output_samples;
        is_steady[id] = (is_replaced || !chooses(node)) &&
                        std::ranges::all_of(node.inputs, [&](NodeId in) { return is_steady[in]; });
        if (is_steady[id] && is_known && (is_replaced || is_float(node.dtype)))
            names[id] = node.tensor;
    }
    for (std::size_t number = 0; const auto id : graph.outputs) {
        if (const auto& name = model.outputs[number++].name; is_steady[id]) names[id] = name;
    }
    return names;
}

/// Of the first `count` elements.
std::vector<double> samples_of(const HostTensor& tensor, std::int64_t count, std::int64_t most) {
    std::vector<double> samples(std::min(count, most));
    for (std::size_t sample = 0; sample < samples.size(); ++sample) {
        const auto place = sample_place(sample, samples.size(), count);
        samples[sample] = element_at(&tensor.bytes[place * tensor.dtype.size], tensor.dtype);
    }
    return samples;
}

float largest_of(const HostTensor& tensor) {
    if (tensor.dtype == dtypes::float32) {
        return largest_magnitude(
            {reinterpret_cast<const float*>(tensor.bytes.data()), tensor.bytes.size() / 4});
    }
    double largest = 0;
    for (std::size_t at = 0; at < tensor.bytes.size(); at += tensor.dtype.size) {
        largest = std::max(largest, std::fabs(element_at(&tensor.bytes[at], tensor.dtype)));
    }
    return static_cast<float>(largest);
}

/// Moves each float by about as much as rounding to a half does.
void disturb(std::vector<HostTensor>& inputs) {
    for (auto& [shape, dtype, bytes] : inputs) {
        if (dtype != dtypes::float32) continue;
        for (auto& value : std::span(reinterpret_cast<float*>(bytes.data()), bytes.size() / 4)) {
            value = graph::from_half(graph::to_half(value * 1.001F));
        }
    }
}

void require_independent_frames(const ModelSource& source, std::span<const Shape> shapes,
                                const Graph& graph, const RuntimeLayout& layout) {
    const auto& model = source.file().info();
    const onnx::Reference reference(
        layout, {model.file, std::make_shared<std::string>(source.file().bytes())});
    auto inputs = probe_inputs(model, shapes, graph);
    const auto alone = reference.run(inputs);
    for (auto input = inputs.begin(); const auto& other : probe_inputs(model, shapes, graph, 1)) {
        input->shape.front() = 2;
        input->bytes.insert(input->bytes.end(), other.bytes.begin(), other.bytes.end());
        ++input;
    }
    for (const auto& [name, both] : reference.run(inputs)) {
        const auto& own = alone.at(name);
        const auto count = graph::element_count(own.shape);
        auto doubled = own.shape;
        if (!doubled.empty()) doubled.front() *= 2;
        if (doubled.empty() || both.shape != doubled ||
            difference(samples_of(own, count, output_samples),
                       samples_of(both, count, output_samples),
                       true) > most_difference_between_batches) {
            throw graph::Unsupported("its output '{}' mixes the frames of a batch", name);
        }
    }
}

Expectations run_reference(const ModelSource& source, std::span<const Shape> shapes,
                           const Graph& graph, const RuntimeLayout& layout) {
    const auto& model = source.file().info();
    const auto names = checkpoints(model, graph);
    std::set<std::string> distinct;
    for (const auto& [id, name] : names) distinct.insert(name);
    const std::vector wanted(distinct.begin(), distinct.end());
    const onnx::Reference reference(
        layout, {model.file, std::make_shared<std::string>(with_outputs(source.file(), wanted))});

    auto inputs = probe_inputs(model, shapes, graph);
    auto tensors = reference.run(inputs);
    Expectations expectations;
    for (const auto& [id, name] : names) {
        const auto& node = graph[id];
        const auto& tensor = tensors.at(name);
        if (graph::element_count(tensor.shape) != node.count()) {
            throw Error("{} is {} there, and {} here", node.origin, shape_text(tensor.shape),
                        shape_text(node.shape));
        }
        const bool wants_many = node.is<graph::TopK>() || std::ranges::count(graph.outputs, id) > 0;
        expectations.push_back(
            {id, samples_of(tensor, node.count(), wants_many ? output_samples : inner_samples),
             largest_of(tensor)});
    }

    const auto rounds = [](const Node& node) { return node.applies(graph::Function::round); };
    if (std::ranges::none_of(graph.nodes, rounds)) return expectations;
    disturb(inputs);
    tensors.clear();
    tensors = reference.run(inputs);
    for (auto& [id, samples, largest, noise] : expectations) {
        const auto other =
            samples_of(tensors.at(names.at(id)), graph[id].count(), std::ssize(samples));
        noise = difference(samples, other, std::ranges::count(graph.outputs, id) > 0);
    }
    return expectations;
}

} // namespace

std::int64_t sample_place(std::size_t sample, std::size_t samples, std::int64_t count) {
    constexpr std::uint64_t large_prime = 2'654'435'761;
    return static_cast<std::int64_t>(std::cmp_equal(samples, count) ? sample
                                                                    : sample * large_prime % count);
}

double difference(std::span<const double> expected, std::span<const double> found, bool is_output) {
    double usual = 0;
    for (const double value : expected) usual += std::isfinite(value) ? std::fabs(value) : 0;
    usual /= static_cast<double>(expected.size());
    // An output may hold both pixels and scores, and the pixels must not hide the scores.
    if (is_output) {
        const auto is_small = [](double value) { return std::fabs(value) <= 1; };
        if (std::ranges::count_if(expected, is_small) * 8 > std::ssize(expected)) {
            usual = std::min(usual, 1.0);
        }
    }
    double sum = 0;
    for (std::size_t at = 0; at < expected.size(); ++at) {
        if (!std::isfinite(expected[at])) continue;
        const double share =
            std::fabs(found[at] - expected[at]) / (std::fabs(expected[at]) + usual + 1e-20);
        sum += share < 1 ? share : 1;
    }
    return sum / static_cast<double>(expected.size());
}

Expectations expectations_for(const ModelSource& source, std::span<const Shape> inputs,
                              const Graph& graph, Batching batching, const RuntimeLayout& layout) {
    try {
        if (batching == Batching::batches && source.has_free_batch()) {
            require_independent_frames(source, inputs, graph, layout);
        }
        return run_reference(source, inputs, graph, layout);
    } catch (const graph::Unsupported&) {
        throw;
    } catch (const Error& error) {
        throw graph::Unsupported("it cannot be checked against the CPU runtime ({})",
                                 std::string_view(error.what()));
    }
}

WideTensors wide_tensors(const Expectations& expectations) {
    WideTensors wide;
    for (const auto& expected : expectations) {
        if (!suits_halves(expected.largest)) wide.chosen.insert(expected.node);
    }
    return wide;
}

} // namespace kernhost::engine
