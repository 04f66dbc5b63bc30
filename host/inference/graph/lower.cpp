#include "inference/graph/lower.hpp"

#include "inference/graph/operators/counted.hpp"

#include <algorithm>
#include <ranges>

namespace kernhost::graph {
namespace {

constexpr std::int64_t oldest_opset = 7;
constexpr std::int64_t newest_opset = 23;

Operators all_operators() {
    Operators all;
    for (const auto some : {indexing_operators, layout_operators, pointwise_operators,
                            product_operators, quantising_operators, reducing_operators,
                            sampling_operators, source_operators, window_operators}) {
        all.merge(some());
    }
    return all;
}

void require_known(const OnnxNode& node, const Operators& operators) {
    if (!node.domain.empty()) {
        throw Unsupported("{}: operators of the domain '{}' are not implemented",
                          node.description(), node.domain);
    }
    const bool is_special =
        node.type == "If" || node.type == "NonZero" || node.type == "NonMaxSuppression";
    if (!is_special && !operators.contains(node.type)) {
        throw Unsupported("{}: this operator is not implemented", node.description());
    }
}

/// The tensors of one graph, as it is lowered.
struct Scope {
    Scope(const OnnxGraph& source, Scope* around) : graph(source), outer(around) {
        for (const auto name : graph.outputs) ++reads_left[name];
        for (const auto& node : std::views::reverse(graph.nodes)) {
            const auto is_read = [&](std::string_view name) { return reads_left.contains(name); };
            if (std::ranges::none_of(node.outputs, is_read)) continue;
            needed.push_back(&node);
            for (const auto name : node.reads) ++reads_left[name];
        }
        std::ranges::reverse(needed);
    }

    const OnnxGraph& graph;
    Scope* outer;
    /// The nodes that the outputs depend on, in order.
    std::vector<const OnnxNode*> needed;
    std::map<std::string_view, std::size_t> reads_left;
    std::map<std::string_view, Value> values;
};

class Lowerer {
public:
    Lowerer(const OnnxFile& file, const ReadFile& read_file, std::uint64_t allowance)
        : file_(file), read_file_(read_file),
          builder_(allowance + folding_per_byte * file.bytes().size()) {}

    Graph run(std::span<const Shape> shapes) && {
        Scope scope(file_.graph(), nullptr);
        const auto& info = file_.info();
        if (shapes.size() != info.inputs.size()) {
            throw InputError("it has {}, and is given {}", counted(info.inputs.size(), "input"),
                             shapes.size());
        }
        for (std::size_t number = 0; number < shapes.size(); ++number) {
            define(scope, info.inputs[number].name, {input(number, shapes[number])});
        }
        for (const auto* node : scope.needed) lower_node(scope, *node);
        std::vector<NodeId> outputs;
        for (const auto& output : info.outputs) {
            builder_.origin = formatted("the output '{}'", output.name);
            const auto value = find(scope, output.name);
            if (value.axis) {
                throw Unsupported("{}: the shape of the output '{}' depends on the values that the "
                                  "model is given",
                                  value.term.node().origin, output.name);
            }
            const auto result = value.term;
            if (result.dtype() != inner_dtype(output.dtype)) {
                throw InputError("the output '{}' is declared as {}, but is {}", output.name,
                                 output.dtype.name(), result.dtype().name());
            }
            outputs.push_back(result.cast(output.dtype).id());
        }
        return std::move(builder_).finish(std::move(outputs));
    }

private:
    Term input(std::size_t number, const Shape& shape) {
        const auto& declared = file_.info().inputs[number];
        const auto fits = [](std::int64_t wanted, std::int64_t size) {
            return wanted < 0 || wanted == size;
        };
        // An input that declares no shape looks like a scalar, and takes any.
        if (!declared.shape.empty() && !std::ranges::equal(declared.shape, shape, fits)) {
            throw InputError("the input '{}' takes {}, and is given {}", declared.name,
                             shape_text(declared.shape), shape_text(shape));
        }
        builder_.origin = formatted("the input '{}'", declared.name);
        const Term given(builder_, builder_.add(Input{number}, {}, shape, declared.dtype));
        return given.cast(inner_dtype(declared.dtype));
    }

    std::string_view outside_file(std::string_view name) {
        const auto path = file_.info().file.parent_path() / fs::path(name).lexically_normal();
        auto& contents = outside_files_[path];
        if (!contents) {
            contents = read_file_(path);
            if (!contents) throw InputError("its file of weights, {}, is missing", path.string());
            builder_.allow(folding_per_byte * contents->size());
        }
        return *contents;
    }

    Term load(const OnnxTensor& tensor) {
        const auto dtype = tensor.dtype();
        if (!dtype) throw Unsupported("the element type of '{}' is not implemented", tensor.name());
        const auto name = tensor.outside_file();
        auto bytes = tensor.elements(name.empty() ? "" : outside_file(name));
        builder_.spend(bytes.size());
        return Term(builder_, builder_.constant(tensor.shape(), *dtype, std::move(bytes)))
            .cast(inner_dtype(*dtype));
    }

    void define(Scope& scope, std::string_view name, const Value& value) {
        if (!scope.reads_left.contains(name)) return;
        scope.values.insert_or_assign(name, value);
        ++names_held_[value.term.id()];
        // The tensors of a branch cannot be asked of ONNX Runtime.
        if (!scope.outer && !value.axis) builder_.name(value.term.id(), name);
    }

    /// A weight is loaded when it is first needed.
    Value find(Scope& scope, std::string_view name) {
        if (const auto weight = scope.graph.weights.find(name);
            weight != scope.graph.weights.end() && !scope.values.contains(name)) {
            define(scope, name, {load(weight->second)});
        }
        if (const auto found = scope.values.find(name); found != scope.values.end())
            return found->second;
        if (scope.outer && scope.graph.outer_names.contains(name)) return find(*scope.outer, name);
        throw Unsupported(
            "'{}' is a sparse tensor or an input of a branch, which is not implemented", name);
    }

    void lower_node(Scope& scope, const OnnxNode& node) {
        require_known(node, operators_);
        const auto first_new = builder_.size();
        const auto origin = builder_.origin = node.description();
        try {
            Operation op(builder_, node, file_.opset(),
                         [this](const OnnxTensor& tensor) { return load(tensor); });
            const auto results = outputs_of(scope, op);
            op.require_all_understood();
            for (std::size_t index = 0; index < node.outputs.size(); ++index) {
                if (index < results.size()) {
                    define(scope, node.outputs[index], results[index]);
                } else if (scope.reads_left.contains(node.outputs[index])) {
                    throw Unsupported("its output {} is not implemented", index + 1);
                }
            }
        } catch (const Unsupported& error) {
            throw Unsupported("{}: {}", origin, std::string_view(error.what()));
        } catch (const InputError& error) {
            throw InputError("{}: {}", origin, std::string_view(error.what()));
        }
        release_constants(scope, node, first_new);
    }

    Values outputs_of(Scope& scope, Operation& op) {
        std::vector<std::optional<Value>> inputs;
        bool has_count = false;
        for (const auto name : op.node.inputs) {
            const auto& input =
                inputs.emplace_back(name.empty() ? std::nullopt : std::optional(find(scope, name)));
            op.inputs.push_back(input ? std::optional(input->term) : std::nullopt);
            has_count = has_count || (input && input->count);
        }
        const auto type = op.node.type;
        if (type == "If") return branch(scope, op);
        if (type == "NonMaxSuppression") return {non_max_suppression(op, inputs)};
        if (type == "NonZero") {
            // Exporters repeat it for each tensor that a mask indexes, and all must share one
            // count.
            const auto mask = op.input(0);
            if (mask.is_constant() || has_count) return {non_zero(*inputs[0])};
            if (!non_zeros_.contains(mask.id())) non_zeros_.emplace(mask.id(), non_zero({mask}));
            return {non_zeros_.at(mask.id())};
        }
        const auto lowering = operators_.at(type);
        return has_count ? lower_counted(op, inputs, lowering) : uncounted(lowering(op));
    }

    Values branch(Scope& scope, Operation& op) {
        const bool holds = op.constant_number(0) != 0;
        op.ignore(holds ? "else_branch" : "then_branch");
        Scope inner(op.graph(holds ? "then_branch" : "else_branch"), &scope);
        for (const auto* node : inner.needed) lower_node(inner, *node);
        Values results;
        for (const auto name : inner.graph.outputs) results.push_back(find(inner, name));
        return results;
    }

    /// Frees the constants that nothing can read after this node. Weights that pass through several
    /// nodes would otherwise be held once for each.
    void release_constants(Scope& scope, const OnnxNode& node, NodeId first_new) {
        const auto release = [&](NodeId id) {
            if (!names_held_.contains(id)) builder_.release(id);
        };
        for (const auto name : node.reads) {
            const auto value = scope.values.find(name);
            if (--scope.reads_left[name] > 0 || value == scope.values.end()) continue;
            const auto id = value->second.term.id();
            if (--names_held_[id] == 0) names_held_.erase(id);
            release(id);
        }
        for (auto id = first_new; id < builder_.size(); ++id) release(id);
    }

    const OnnxFile& file_;
    const ReadFile& read_file_;
    Builder builder_;
    Operators operators_ = all_operators();
    std::map<fs::path, std::shared_ptr<const std::string>> outside_files_;
    /// For a node, how many ONNX tensors that are still to be read have it as their value.
    std::map<NodeId, std::size_t> names_held_;
    /// The result of NonZero for each mask.
    std::map<NodeId, Value> non_zeros_;
};

} // namespace

void require_known_operators(const OnnxFile& file) {
    const auto operators = all_operators();
    const Scope scope(file.graph(), nullptr);
    for (const auto* node : scope.needed) require_known(*node, operators);
    if (file.opset() < oldest_opset || file.opset() > newest_opset) {
        throw Unsupported("the model uses opset {}, and only {} to {} are implemented",
                          file.opset(), oldest_opset, newest_opset);
    }
}

Graph lower(const OnnxFile& file, std::span<const Shape> input_shapes, const ReadFile& read_file,
            std::uint64_t allowance) {
    require_known_operators(file);
    try {
        return Lowerer(file, read_file, allowance).run(input_shapes);
    } catch (const InputError& error) {
        throw InputError("{}: {}", file.info().file.string(), std::string_view(error.what()));
    }
}

} // namespace kernhost::graph
