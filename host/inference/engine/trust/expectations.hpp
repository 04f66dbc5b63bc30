#pragma once

#include "inference/engine/model_source.hpp"
#include "inference/engine/trust/probe.hpp"

namespace kernhost::engine {

/// What ONNX Runtime's CPU build makes of the probe, in one stored tensor or output.
struct Expectation {
    NodeId node = 0;
    /// Its elements at `sample_place`. For a TopK it is all of them, which replace the plan's own,
    /// since two nearly equal scores may swap places and change everything after them.
    std::vector<double> samples;
    /// Of all of its elements.
    float largest = 0;
    /// In a quantised model, how much the reference itself changes when its input barely does.
    double noise = 0;
};

using Expectations = std::vector<Expectation>;

/// The row-major number of the element that a sample stands for.
std::int64_t sample_place(std::size_t sample, std::size_t samples, std::int64_t count);

/// The mean difference, as a share of the expected values' size. One that is not finite counts
/// as 1.
double difference(std::span<const double> expected, std::span<const double> found, bool is_output);

/// Runs the reference. Throws graph::Unsupported if that fails, or if the frames of a free batch,
/// which a plan runs apart, affect each other.
Expectations expectations_for(const ModelSource& source, std::span<const Shape> inputs,
                              const Graph& graph, Batching batching, const RuntimeLayout& layout);

/// The tensors whose values do not suit halves.
WideTensors wide_tensors(const Expectations& expectations);

} // namespace kernhost::engine
