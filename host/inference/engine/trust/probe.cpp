#include "inference/engine/trust/probe.hpp"

#include "inference/graph/half.hpp"

#include <cstring>

namespace kernhost::engine {
namespace {

/// A first layer that passes on less of its input than this was trained on levels up to 255.
constexpr double least_gain_for_unit_inputs = 0.2;

/// From 0 to 1.
double noise(std::uint64_t seed, std::uint64_t y, std::uint64_t x) {
    auto bits = (seed * 0x9e3779b97f4a7c15U + y) * 0xd1342543de82ef95U + x;
    for (int round = 0; round < 2; ++round) bits = (bits ^ bits >> 29) * 0xbf58476d1ce4e5b9U;
    return static_cast<double>(bits >> 40) / (1 << 24);
}

double level(std::uint64_t seed, std::int64_t plane, std::int64_t y, std::int64_t x) {
    const auto blocks = [&](std::uint64_t own, std::int64_t side) {
        return noise(seed * 1000 + own, (y + x / 3) / side, (x + y / 5) / (side + side / 2));
    };
    const double slope = static_cast<double>(std::abs((x + 2 * y) % 400 - 200)) / 200;
    return 0.02 + 0.36 * blocks(0, 61) + 0.2 * blocks(10 + plane, 37) + 0.15 * blocks(1, 13) +
           0.1 * blocks(2, 4) + 0.1 * slope + 0.05 * noise(seed + plane, y, x);
}

/// How much the first convolution amplifies the input, with any scaling by constants before it.
double first_gain(const Graph& graph) {
    std::vector<double> gains(graph.nodes.size());
    for (NodeId id = 0; id < graph.nodes.size(); ++id) {
        const auto& node = graph[id];
        if (node.is<graph::Input>()) gains[id] = 1;
        if (node.inputs.empty()) continue;
        gains[id] = gains[node.inputs.front()];
        const auto& other = graph[node.inputs[std::min<std::size_t>(1, node.inputs.size() - 1)]];
        if (!other.is<graph::Constant>() || other.dtype != dtypes::float32) continue;
        double squares = 0;
        for (const double value : other.as<graph::Constant>()->as<float>())
            squares += value * value;
        if (node.is<graph::Convolution>() && gains[id] > 0) {
            return gains[id] * std::sqrt(squares / static_cast<double>(node.shape[1]));
        }
        const double size = std::sqrt(squares / static_cast<double>(other.count()));
        if (node.applies(graph::Function::multiply)) gains[id] *= size;
        if (node.applies(graph::Function::divide)) gains[id] /= size;
    }
    return 1;
}

template <class Element> void put(std::byte* bytes, Element value) {
    std::memcpy(bytes, &value, sizeof value);
}

template <class Element> Element get(const std::byte* bytes) {
    Element value{};
    std::memcpy(&value, bytes, sizeof value);
    return value;
}

} // namespace

std::vector<HostTensor> probe_inputs(const ModelInfo& model, std::span<const Shape> shapes,
                                     const Graph& graph, std::uint32_t variant) {
    const double scale = first_gain(graph) < least_gain_for_unit_inputs ? 255 : 1;
    std::vector<HostTensor> inputs;
    for (const auto& shape : shapes) {
        const auto number = inputs.size();
        const auto dtype = model.inputs[number].dtype;
        const auto count = graph::element_count(shape);
        const auto width = shape.empty() ? 1 : shape.back();
        const auto height = shape.size() < 2 ? 1 : shape.end()[-2];
        auto& bytes = inputs.emplace_back(shape, dtype).bytes;
        bytes.resize(count * dtype.size);
        for (std::int64_t at = 0; at < count; ++at) {
            const auto seed = variant * 64 + number;
            const double value = shape.size() < 4 ? 0.02 + 0.96 * noise(seed, 0, at)
                                                  : level(seed, at / width / height,
                                                          at / width % height, at % width);
            auto* to = &bytes[at * dtype.size];
            if (dtype == dtypes::float16) {
                put(to, graph::to_half(static_cast<float>(value * scale)));
            } else if (dtype == dtypes::float32) {
                put(to, static_cast<float>(value * scale));
            } else if (is_float(dtype)) {
                put(to, value * scale);
            } else {
                // Bytes are levels. Any other integer may be a size, a divisor or a position.
                put(to, static_cast<std::uint8_t>(dtype == dtypes::uint8 ? value * 255 : 1));
            }
        }
    }
    return inputs;
}

double element_at(const std::byte* bytes, DType dtype) {
    if (dtype == dtypes::float16) return graph::from_half(get<std::uint16_t>(bytes));
    if (is_float(dtype)) return dtype.size == 4 ? get<float>(bytes) : get<double>(bytes);
    std::uint64_t bits = 0;
    std::memcpy(&bits, bytes, dtype.size);
    const auto unused = 64 - 8 * dtype.size;
    return dtype.kind == 'i'
               ? static_cast<double>(static_cast<std::int64_t>(bits << unused) >> unused)
               : static_cast<double>(bits);
}

} // namespace kernhost::engine
