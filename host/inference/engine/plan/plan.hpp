#pragma once

#include "inference/engine/code/dense_kernel.hpp"

namespace kernhost::engine {

/// A plan's tilings suit either single frames or batches. Both kinds run any number of frames.
enum class Batching : std::uint8_t { single, batches };

/// The batch that a plan's tilings are chosen for.
constexpr int usual_frames(Batching batching) { return batching == Batching::single ? 1 : 16; }

/// All that was decided about a graph. The same choices always give the same plan.
struct Choices {
    Target target;
    /// Never `automatic`.
    Precision precision = Precision::fp16;
    Batching batching = Batching::single;
    WideTensors wide;
    /// By dense layer. One that is missing gets the likeliest.
    std::map<NodeId, Tiling> tilings;
};

/// A graph as kernels, with the order that they need and the places of their tensors.
struct Plan {
    struct Launch {
        KernelCode code;
        /// The earlier launches that it must wait for, less those that others of them wait for.
        std::vector<std::size_t> needs;
    };

    /// Adds the tilings that `choices` lacks. Throws graph::Unsupported.
    Plan(std::shared_ptr<const Graph> planned, Choices& choices);

    [[nodiscard]] std::vector<const KernelCode*> kernels() const;
    /// As in "3x3 convolution, 64 to 80 channels at 40x40, fp16", for people.
    [[nodiscard]] std::string description(std::size_t step) const;
    [[nodiscard]] const std::string& origin(std::size_t step) const {
        return (*graph)[layout.steps[step].layer].origin;
    }

    std::shared_ptr<const Graph> graph;
    Layout layout;
    /// One for each of the layout's steps.
    std::vector<Launch> launches;
    /// For each scratch region, where it starts in the scratch memory of a batch of one frame.
    /// Tensors that are never needed at the same time share memory.
    std::vector<std::size_t> offsets;
    std::size_t scratch_bytes = 0;
};

} // namespace kernhost::engine
