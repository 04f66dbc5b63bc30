#pragma once

#include "inference/engine/plan/layout.hpp"

namespace kernhost::engine {

/// How each tensor is best stored, judged by what reads it.
class Preferences {
public:
    struct FastAxis {
        std::size_t axis = 0;
        /// A dense layer reads or writes it, 16 bytes at a time.
        bool holds_channels = false;
    };

    Preferences(const Graph& graph, const Fusion& fusion, const Target& target, Precision precision,
                const WideTensors& wide);

    /// The axis whose neighbours should be adjacent in memory, if it matters.
    [[nodiscard]] std::optional<FastAxis> fast_axis(NodeId id) const;
    /// Halves are only for what goes on into dense layers, so a model's head is in fp32.
    [[nodiscard]] DType dtype(NodeId id) const;
    [[nodiscard]] Math math(NodeId layer) const;

private:
    [[nodiscard]] std::optional<FastAxis> wanted_by(NodeId user, NodeId id) const;
    [[nodiscard]] bool may_be_half(NodeId id) const;

    const Graph& graph_;
    const Fusion& fusion_;
    int architecture_;
    Precision precision_;
    std::vector<std::optional<FastAxis>> wanted_;
    std::vector<bool> half_;
    std::vector<bool> wide_;
};

} // namespace kernhost::engine
