#pragma once

#include "inference/graph/graph.hpp"

#include <deque>
#include <limits>
#include <optional>

namespace kernhost::graph {

/// The dtype of positions and sizes.
constexpr DType int64{.kind = 'i', .size = 8};

/// Makes a Graph, and simplifies each node as it is added. The result of a call may therefore be an
/// earlier node, or a Constant. References to nodes stay valid.
///
/// Shapes or dtypes that do not fit together throw InputError, and passing a limit Unsupported.
class Builder {
public:
    /// `allowance` is what all of the folding may cost, as limits.hpp counts it.
    explicit Builder(std::uint64_t allowance = std::numeric_limits<std::int64_t>::max())
        : allowance_(allowance) {}

    /// Given to each new node that has no origin of its own.
    std::string origin;

    /// Folds the node if its inputs are constant, drops it if it changes nothing, and merges it
    /// with its input where two reshapes, two transposes or a SiLU allow. The node must follow the
    /// rules of its primitive. An Iota becomes a Constant unless it is an index of a Take.
    NodeId add(Node node);
    NodeId add(Primitive primitive, std::vector<NodeId> inputs, Shape shape, DType dtype);
    const Node& operator[](NodeId id) const { return nodes_[id]; }
    [[nodiscard]] std::size_t size() const { return nodes_.size(); }
    /// The graph, pruned.
    Graph finish(std::vector<NodeId> outputs) &&;

    NodeId constant(Shape shape, DType dtype, std::vector<std::byte> bytes);
    NodeId constant(Shape shape, std::span<const float> values);
    NodeId integers(Shape shape, std::span<const std::int64_t> values);
    NodeId scalar(double value, DType dtype);
    /// The positions along one axis of this shape. The other axes get size 1.
    NodeId iota(const Shape& shape, std::size_t axis);

    /// Broadcasts as NumPy does.
    NodeId pointwise(Function function, std::vector<NodeId> inputs);
    NodeId cast(NodeId id, DType dtype);
    NodeId reshape(NodeId id, Shape shape);
    /// With axes of size 1 in front, up to this rank.
    NodeId with_rank(NodeId id, std::size_t rank);
    NodeId transpose(NodeId id, std::vector<std::size_t> axes);
    NodeId slice(NodeId id, std::size_t axis, std::int64_t start, std::int64_t count,
                 std::int64_t step = 1);
    /// To exactly this shape, which may have more axes.
    NodeId expand(NodeId id, Shape shape);
    NodeId concat(std::vector<NodeId> ids, std::size_t axis);
    NodeId pad(NodeId id, Shape before, const Shape& after, double value);
    /// The positions broadcast as NumPy does.
    NodeId take(NodeId id, std::vector<NodeId> positions);
    NodeId reduce(NodeId id, Reduction reduction, std::size_t axis);

    /// Says which ONNX tensor the node is, unless it already has one.
    void name(NodeId id, std::string_view tensor);
    /// Frees the elements of a Constant that no node reads. The caller must not use it again.
    void release(NodeId id);
    void allow(std::uint64_t more) { allowance_ += more; }
    /// Takes this much from the allowance. Call it before work whose size a model chooses.
    void spend(std::uint64_t cost);

private:
    [[nodiscard]] bool is_foldable(const Node& node) const;
    void merge_with_input(Node& node) const;
    /// The input that the node merely repeats, if there is one.
    std::optional<NodeId> repeated_input(const Node& node);
    bool is_filled_with(NodeId id, std::int64_t value);
    NodeId without_iota(NodeId id);
    NodeId append(Node node);
    /// Gives the nodes one rank, and returns the shape that they broadcast to.
    Shape align(std::vector<NodeId>& ids);

    std::deque<Node> nodes_;
    std::vector<bool> is_read_;
    std::uint64_t allowance_;
};

/// The shape that NumPy gives to a sum of these two. Throws InputError if there is none.
Shape broadcast(Shape left, Shape right);

/// Throws InputError for a negative size, and Unsupported for a tensor that is too large.
void require_possible(const Shape& shape);

} // namespace kernhost::graph
