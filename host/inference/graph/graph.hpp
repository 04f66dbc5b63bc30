#pragma once

#include "core/error.hpp"
#include "device/array.hpp"

#include <array>
#include <variant>

// A model for one set of input shapes, as a few primitive operations. Every shape is known, all
// that is constant has been folded, and each node makes exactly one tensor.
//
// Floating-point tensors are float32. Only a graph's inputs and outputs may be another kind of
// float, with a Function::cast beside them.

namespace kernhost::graph {

/// A node's place in Graph::nodes.
using NodeId = std::size_t;

/// A sound model that the engine cannot run. The message names the operator and the node.
class Unsupported : public Error {
public:
    using Error::Error;
};

/// One of the model's inputs.
struct Input {
    std::size_t number = 0;
};

struct Constant {
    /// The elements in the node's dtype, with the last axis changing fastest.
    std::shared_ptr<const std::vector<std::byte>> bytes;

    template <class Element> [[nodiscard]] std::span<const Element> as() const {
        return {reinterpret_cast<const Element*>(bytes->data()), bytes->size() / sizeof(Element)};
    }
};

/// Each element is its own position along `axis`, as an int64. Every other axis has size 1.
struct Iota {
    std::size_t axis = 0;
};

// clang-format off
enum class Function : std::uint8_t {
    /// To the node's dtype: toward zero for an integer, and "is not zero" for a bool.
    cast,
    /// `round` takes a half to the even neighbour, and `silu` is x * sigmoid(x).
    negate, abs, sign, floor, ceil, round, sqrt, exp, log, sin, cos, tan, atan, tanh, erf, sigmoid,
    silu, logical_not,
    /// Integers divide toward zero, and give 0 for a divisor of 0. `remainder` has the sign of the
    /// dividend. `power` takes floats. A NaN passes through `min` and `max`.
    add, subtract, multiply, divide, remainder, power, min, max,
    equal, less, less_or_equal, logical_and, logical_or,
    /// Takes a condition, the value where it holds, and the value where it does not.
    select,
};
// clang-format on

/// The inputs have the node's rank, and each of their sizes is the node's or 1. Apart from a
/// condition, they have one dtype.
struct Pointwise {
    Function function = Function::cast;
};

struct Reshape {};

struct Transpose {
    /// For each of the node's axes, the input's axis.
    std::vector<std::size_t> axes;
};

/// Position i along an axis is the input's `start + i * step`. A step may be negative.
struct Slice {
    Shape starts;
    Shape steps;
};

/// Repeats the input along its axes of size 1. The rank stays.
struct Expand {};

/// No input is empty.
struct Concat {
    std::size_t axis = 0;
};

/// Surrounds the input with `value`. What comes after it follows from the node's shape.
struct Pad {
    /// None is negative.
    Shape before;
    double value = 0;
};

/// Reads the first input at the positions that the others give, one input for each of its axes.
/// Those are integers that broadcast as a Pointwise's inputs do. A position outside the axis is
/// moved to its nearer end. An axis that is merely passed along has an Iota.
struct Take {};

enum class Reduction : std::uint8_t { sum, product, min, max, arg_min, arg_max };

/// The axis stays, with size 1. `arg_min` and `arg_max` give the first such position, as an int64.
struct Reduce {
    Reduction reduction = Reduction::sum;
    std::size_t axis = 0;
};

/// Slides over the last two axes of (batch, channels, height, width). Each pair is (down, across).
/// The padding after the picture follows from the node's shape.
struct Window {
    using Pair = std::array<std::int64_t, 2>;

    Pair size{1, 1};
    Pair stride{1, 1};
    Pair dilation{1, 1};
    Pair padding{0, 0};

    bool operator==(const Window&) const = default;
    [[nodiscard]] std::int64_t taps() const { return size[0] * size[1]; }
};

/// Takes floats: a picture, weights of (outputs, inputs / groups, height, width), and a bias of
/// (outputs).
struct Convolution {
    Window window;
    std::int64_t groups = 1;
};

/// The sum or the maximum of the window's floats. Padding takes no part.
struct Pool {
    Window window;
    Reduction reduction = Reduction::max;
};

/// Multiplies floats of (..., M, K) by (..., K, N). Both have the node's rank, which is at least 2,
/// and their leading sizes are the node's or 1.
struct MatMul {};

/// The positions of the largest floats along the last axis, as int64s. The largest comes first,
/// and of equal ones the earliest. The node's last size says how many.
struct TopK {};

/// Greedy non-maximum suppression, for each row alone. It takes boxes of (rows, N, 4), as low and
/// then high corners with the best box first, and bools of (rows, N) that say which take part. It
/// gives the int64 positions of the boxes that stay, as (rows, most), in order and filled with -1.
struct Suppress {
    /// A box goes if its IoU with one that stays is greater than this.
    float overlap = 0;
};

using Primitive =
    std::variant<Input, Constant, Iota, Pointwise, Reshape, Transpose, Slice, Expand, Concat, Pad,
                 Take, Reduce, Convolution, Pool, MatMul, TopK, Suppress>;

struct Node {
    Primitive primitive;
    /// Earlier nodes.
    std::vector<NodeId> inputs;
    /// Only a Constant may be empty.
    Shape shape;
    DType dtype;
    /// The ONNX node that it came from, for messages, as in "Conv '/model.0/conv/Conv'".
    std::string origin;
    /// The ONNX tensor that has the same elements in the same order, if there is one.
    std::string tensor;

    template <class Kind> [[nodiscard]] const Kind* as() const {
        return std::get_if<Kind>(&primitive);
    }
    template <class... Kinds> [[nodiscard]] bool is() const {
        return (std::holds_alternative<Kinds>(primitive) || ...);
    }
    [[nodiscard]] bool applies(Function function) const {
        return is<Pointwise>() && as<Pointwise>()->function == function;
    }
    [[nodiscard]] std::int64_t count() const;
};

struct Graph {
    std::vector<Node> nodes;
    /// In the model's order and dtypes. A node may be several outputs, or an Input or a Constant.
    std::vector<NodeId> outputs;

    const Node& operator[](NodeId id) const { return nodes[id]; }
    /// For each node, the nodes that read it: in order, and each once.
    [[nodiscard]] std::vector<std::vector<NodeId>> users() const;
};

std::int64_t element_count(const Shape& shape);

/// The graph without the nodes that no output needs.
Graph pruned(Graph graph);

} // namespace kernhost::graph
