#pragma once

#include "inference/engine/code/memory_access.hpp"

#include <functional>

namespace kernhost::engine {

/// Writes the body of one function, which computes elements of the graph's tensors from those that
/// are in memory. The function has the kernel's parameter as `memory`.
class Evaluator : Immovable {
public:
    /// `pointers` are the regions that the kernel gets, which this adds to.
    Evaluator(const Layout& layout, const Step& step, std::vector<std::size_t>& pointers);

    /// A name or a literal for an element. Nothing is read where it is not wanted.
    std::string value(NodeId id, const Position& position, const Condition& wanted = {});
    /// The same for the step's result. `of_layer` is the layer's value at that position.
    std::string result(const Position& position, const Condition& wanted = {},
                       const std::string& of_layer = {});
    /// A pointer to these elements, if they are 16 adjacent and aligned bytes of that type.
    std::optional<std::string> address(NodeId id, std::span<const Position> positions, DType dtype);

    Statements code;
    Indexer indexer{code};
    MemoryAccess memory;

private:
    /// Gives a value with the term of this number taken in.
    using Accumulate = std::function<std::string(const std::string& so_far, const Index& number)>;

    std::string computed(NodeId id, const Position& position, const Condition& wanted);
    std::string viewed(NodeId id, const Position& position, const Condition& wanted);
    std::string taken(const Node& node, const Position& position, const Condition& wanted);
    std::string reduced(const Node& node, Position position, const Condition& wanted);
    std::string pooled(const Node& node, const Position& position, const Condition& wanted);
    std::string convolved(const Node& node, const Position& position, const Condition& wanted);
    /// Moves an output's position to one of its window's taps, and says when that is no padding.
    Condition move_to_tap(Position& position, const Node& node, const graph::Window& window,
                          std::span<const Index> tap);
    /// Takes in `count` floats, in a loop if they are many.
    std::string accumulated(std::string start, std::int64_t count, const Accumulate& accumulate);

    const Layout& layout_;
    const Graph& graph_;
    const Step& step_;
    std::string of_layer_;
};

} // namespace kernhost::engine
