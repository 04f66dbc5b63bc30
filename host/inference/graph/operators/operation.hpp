#pragma once

#include "inference/graph/onnx_file.hpp"
#include "inference/graph/operators/term.hpp"

namespace kernhost::graph {

/// One ONNX node as it is lowered. Its functions throw InputError where the node is damaged, and
/// Unsupported where it asks for what the engine lacks. The caller adds the node's name to both.
class Operation {
public:
    using LoadTensor = std::function<Term(const OnnxTensor&)>;

    Operation(Builder& into, const OnnxNode& source, std::int64_t version, LoadTensor load)
        : builder(into), node(source), opset(version), load_(std::move(load)) {}

    Builder& builder;
    const OnnxNode& node;
    std::int64_t opset;
    std::vector<std::optional<Term>> inputs;

    [[nodiscard]] bool has_input(std::size_t index) const;
    [[nodiscard]] Term input(std::size_t index) const;
    /// The same, where the input must be floats and have at least `least_rank` axes.
    [[nodiscard]] Term floats(std::size_t index, std::size_t least_rank = 0) const;
    [[nodiscard]] Terms all_inputs() const;
    /// The input, which must not depend on the values that the model is given.
    [[nodiscard]] const Node& constant(std::size_t index) const;
    /// The only element of such an input.
    [[nodiscard]] double constant_number(std::size_t index) const;

    // Each of these reads an attribute.
    [[nodiscard]] bool has(std::string_view name) const;
    std::int64_t integer(std::string_view name, std::optional<std::int64_t> usual = {});
    bool flag(std::string_view name, bool usual = false) {
        return integer(name, usual ? 1 : 0) != 0;
    }
    float real(std::string_view name, std::optional<float> usual = {});
    Shape integers(std::string_view name, Shape usual = {});
    std::vector<float> reals(std::string_view name);
    Term tensor(std::string_view name);
    const OnnxGraph& graph(std::string_view name);
    /// A text that must be one of `known`, of which the first is the default.
    std::string_view choice(std::string_view name, std::initializer_list<std::string_view> known);
    /// The attribute "axis", counted from the front.
    std::size_t axis(std::size_t rank, std::optional<std::int64_t> usual);
    /// Integers that were an attribute before the opset `since`, and are an input from then on.
    std::optional<Shape> list(std::string_view name, std::size_t index, std::int64_t since);
    /// Accepts an attribute that cannot change the result.
    void ignore(std::string_view name) { find(name); }

    /// Refuses any attribute that nothing has asked for.
    void require_all_understood() const;

private:
    const OnnxAttribute* find(std::string_view name);
    /// Null if the attribute is absent and `is_optional`.
    const OnnxAttribute* typed(std::string_view name, int type, bool is_optional);

    LoadTensor load_;
    std::set<std::string_view> understood_;
};

/// An axis that may be counted from the back, counted from the front.
std::size_t axis_from(std::int64_t axis, std::size_t rank);
/// For each axis, whether the list names it. Each may be named only once.
std::vector<bool> named_axes(const Shape& axes, std::size_t rank);
/// Throws InputError unless there are `count` numbers, each from `least` up to the largest size.
void require_sizes(const Shape& numbers, std::size_t count, std::int64_t least,
                   std::string_view what);

/// The dtype in which tensors of this one are computed.
constexpr DType inner_dtype(DType dtype) { return dtype.kind == 'f' ? dtypes::float32 : dtype; }
/// The inner dtype for a TensorProto.DataType.
DType inner_dtype(std::int64_t code);

/// Gives a node's outputs.
using Lowering = Terms (*)(Operation&);
using Operators = std::map<std::string_view, Lowering>;

Operators indexing_operators();
Operators layout_operators();
Operators pointwise_operators();
Operators product_operators();
Operators quantising_operators();
Operators reducing_operators();
Operators sampling_operators();
Operators source_operators();
Operators window_operators();

/// The product of two tensors, as NumPy's matmul makes it.
Term matrix_product(Term left, Term right);
/// A convolution with the attributes of this Conv node, or of one of its quantised kinds.
Term convolution(Operation& op, Term picture, Term weights, std::optional<Term> bias);
/// The positions of the largest floats along the last axis, the largest first.
Term top_positions(Term values, std::int64_t count);

} // namespace kernhost::graph
