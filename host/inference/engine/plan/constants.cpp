#include "inference/engine/plan/constants.hpp"

#include "inference/graph/half.hpp"

#include <cstring>

namespace kernhost::engine {
namespace {

std::vector<std::byte> arranged(const Node& node, const Storage& storage) {
    const auto size = node.dtype.size;
    const auto& from = *node.as<graph::Constant>()->bytes;
    std::vector<std::byte> bytes(rounded_up(std::ssize(from) + 1, 16));
    Shape position(node.shape.size());
    std::int64_t offset = 0;
    for (std::size_t at = 0; at < from.size(); at += size) {
        std::memcpy(&bytes[offset * size], &from[at], size);
        for (auto axis = position.size(); axis-- > 0;) {
            offset += storage.strides[axis];
            if (++position[axis] < node.shape[axis]) break;
            offset -= std::exchange(position[axis], 0) * storage.strides[axis];
        }
    }
    return bytes;
}

/// Weights go by step of the sum, and then by quad of output channels, each of which has 128 bytes.
/// This gives the place among those bytes of an input channel of the step, for a channel of a quad.
std::int64_t place_in_quad(Math math, std::int64_t input, std::int64_t output) {
    if (math == Math::fused_floats) return (input * 4 + output) * 4;
    // A lane's 16 bytes are two words of one output channel, and then the same of a second.
    const auto byte = input * static_cast<std::int64_t>(operand_type(math).size), word = byte / 4;
    const auto lane = output % 2 * 4 + word % 4;
    return lane * 16 + output / 2 * 8 + word / 4 * 4 + byte % 4;
}

std::vector<std::byte> packed_weights(const Graph& graph, NodeId layer, Math math) {
    const DenseShape shape(graph, layer);
    const auto weights = graph[graph[layer].inputs[1]].as<graph::Constant>()->as<float>();
    const bool is_transposed = graph[layer].is<graph::MatMul>();
    const bool in_halves = operand_type(math) == dtypes::float16;
    const std::int64_t group = in_halves ? 16 : 8, taps = shape.window.taps();
    const auto step_bytes = rounded_up(shape.outputs, 16) * 32;
    std::vector<std::byte> bytes(divided_up(shape.inputs, group) * taps * step_bytes);

    for (std::int64_t first = 0; first < shape.inputs; first += group) {
        for (std::int64_t output = 0; output < shape.outputs; ++output) {
            for (auto input = first; input < std::min(first + group, shape.inputs); ++input) {
                const auto* from = &weights[is_transposed ? input * shape.outputs + output
                                                          : (output * shape.inputs + input) * taps];
                auto* to = &bytes[first / group * taps * step_bytes + output / 4 * 128 +
                                  place_in_quad(math, input - first, output % 4)];
                for (std::int64_t tap = 0; tap < taps; ++tap, to += step_bytes) {
                    if (in_halves) {
                        const auto half = graph::to_half(from[tap]);
                        std::memcpy(to, &half, sizeof half);
                        continue;
                    }
                    // Tensor cores drop a float's last 13 bits, so this rounds it first.
                    const auto bits = std::bit_cast<std::uint32_t>(from[tap]) +
                                      (math == Math::tf32_mma ? 0x1000U : 0U);
                    std::memcpy(to, &bits, sizeof bits);
                }
            }
        }
    }
    return bytes;
}

} // namespace

std::vector<std::byte> contents_of(const Layout& layout, const Region& region) {
    const auto& graph = layout.graph;
    const auto& node = graph[region.number];
    if (region.kind == Region::Kind::constant) return arranged(node, *layout.homes[region.number]);
    if (region.kind == Region::Kind::weights)
        return packed_weights(graph, region.number, region.math);
    auto biases = node.is<graph::Convolution>()
                      ? *graph[node.inputs[2]].as<graph::Constant>()->bytes
                      : std::vector<std::byte>();
    biases.resize(rounded_up(DenseShape(graph, region.number).outputs, 16) * sizeof(float));
    return biases;
}

} // namespace kernhost::engine
