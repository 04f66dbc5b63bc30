#pragma once

#include "pipeline/snapshot.hpp"
#include "pipeline/stage.hpp"

namespace kernhost {

/// A pipeline's model, with the names of the arrays that it reads and writes as a stage.
class PipelineModel : Immovable {
public:
    /// Shares the model itself with one of `loaded` that has the same. Throws InputError.
    PipelineModel(const ModelSpec& spec, const Context& context, Snapshot& snapshot,
                  std::span<const std::shared_ptr<PipelineModel>> loaded);

    [[nodiscard]] const std::string& name() const { return name_; }
    [[nodiscard]] const std::string& hash() const { return hash_; }
    /// False if it would have to run once for each frame of a batch.
    [[nodiscard]] bool takes_batches() const;
    [[nodiscard]] const Model& model() const { return *model_; }
    [[nodiscard]] const std::vector<std::string>& input_arrays() const { return input_arrays_; }
    [[nodiscard]] const std::vector<std::string>& output_arrays() const { return output_arrays_; }

    /// Runs the model as a stage, on the frames' named arrays.
    void run_on_frames(Batch& batch) const;
    /// Runs it for a script, on arrays whose first axis is the batch. Returns the outputs.
    std::vector<Array> run_on(Batch& batch, std::span<const Array> inputs) const;

private:
    using MakeOutput = std::function<Array(std::size_t output, const Shape& shape)>;

    void check_input(std::size_t input, const Array& array, const Shape& as_given,
                     std::string_view description) const;
    std::vector<Array> run(Batch& batch, std::span<const Array> inputs,
                           const MakeOutput& make_output) const;

    std::string name_;
    std::string hash_;
    Precision precision_;
    std::shared_ptr<const Model> model_;
    std::vector<std::string> input_arrays_;
    std::vector<std::string> output_arrays_;
};

std::unique_ptr<Stage> make_model_stage(std::shared_ptr<const PipelineModel> model);

} // namespace kernhost
