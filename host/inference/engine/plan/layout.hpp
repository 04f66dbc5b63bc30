#pragma once

#include "inference/engine/plan/fusion.hpp"
#include "inference/engine/target.hpp"
#include "inference/model.hpp"

#include <set>

namespace kernhost::engine {

/// As in kernels/tensor_cores.cuh.
enum class Math : std::uint8_t { fused_floats, tf32_mma, half_mma_by_8, half_mma_by_16 };

/// The type in which a dense layer multiplies.
constexpr DType operand_type(Math math) {
    return math >= Math::half_mma_by_8 ? dtypes::float16 : dtypes::float32;
}

/// A piece of memory that kernels get a pointer to.
struct Region {
    enum class Kind : std::uint8_t { input, output, scratch, constant, weights, biases };

    Kind kind = Kind::scratch;
    /// An input's or an output's number, a Constant, or the dense layer of weights and biases.
    std::size_t number = 0;
    /// From one frame to the next, or 0 for what all frames share.
    std::size_t frame_bytes = 0;
    /// For weights, whose order depends on it.
    Math math = Math::fused_floats;
};

/// Where a tensor's elements are. Offsets and strides count elements.
struct Storage {
    std::size_t region = 0;
    DType dtype;
    Shape strides;
    std::int64_t offset = 0;
    /// The tensor's shape, but where channels are followed by zeros up to a multiple of 16 bytes.
    Shape padded;

    /// The longer axes, from the one whose neighbours are adjacent in memory to the slowest.
    [[nodiscard]] std::vector<std::size_t> axes_by_speed() const;
};

/// One kernel's work.
struct Step {
    Work work = Work::elementwise;
    /// The same as `result` for elementwise work.
    NodeId layer = 0;
    NodeId result = 0;
    Storage destination;
    /// For dense work, whose biases are in the region after that of its weights.
    Math math = Math::fused_floats;
    std::size_t weights = 0;
    /// The dense step before a 1 x 1 convolution, if one kernel does both. Its result is not
    /// stored.
    std::shared_ptr<const Step> front;
};

/// The tensors that stay in fp32 whatever the precision, as do the layers that read them.
struct WideTensors {
    std::set<NodeId> chosen;
    /// This one and all later ones.
    NodeId from = std::numeric_limits<NodeId>::max();
};

/// The type and the order in memory of each stored tensor, and the steps that make them.
struct Layout {
    /// Each of the graph's outputs must be a node of its own, which nothing reads.
    Layout(const Graph& planned, const Target& target, Precision precision,
           const WideTensors& wide);

    /// Gives a 1 x 1 convolution to the kernel of the layer before it, where only it reads that
    /// layer and has as many channels. That saves a trip to memory, which counts in a batch.
    void join_tails();

    /// Whether the step stores its result where others read it, rather than a copy in an output.
    [[nodiscard]] bool is_home(const Step& step) const;
    /// The axis of a node's along which what it reads is adjacent in memory, if that is known.
    [[nodiscard]] std::optional<std::size_t> adjacent_axis(NodeId id) const;

    const Graph& graph;
    Fusion fusion;
    std::vector<Region> regions;
    /// For inputs, constants and stored tensors.
    std::vector<std::optional<Storage>> homes;
    /// Each comes after those whose results it reads.
    std::vector<Step> steps;
};

} // namespace kernhost::engine
