#include "pipeline/model_stage.hpp"

#include "core/error.hpp"
#include "inference/load_model.hpp"

#include <algorithm>

namespace kernhost {
namespace {

std::unique_ptr<Model> load(const ModelSpec& spec, const Context& context, Snapshot& snapshot) {
    if (spec.file.empty()) {
        if (spec.origin.starts_with(context.layout.pipelines().native())) {
            throw InputError("this pipeline needs a model; give one with --model FILE.onnx");
        }
        throw InputError("{}: the model '{}' has no file; name one there, or give --model {}=FILE",
                         spec.origin, spec.name, spec.name);
    }
    const auto bytes = snapshot.find(spec.file);
    if (!bytes) throw InputError("{}: there is no such model file", spec.file.string());
    return load_model({spec.file, bytes, spec.precision}, context.resources, context.layout,
                      context.libraries);
}

std::vector<std::string> array_names_for(const std::vector<TensorInfo>& tensors,
                                         const std::map<std::string, std::string>& renamed,
                                         const ModelSpec& spec) {
    std::vector<std::string> own(tensors.size());
    std::ranges::transform(tensors, own.begin(), &TensorInfo::name);
    auto names = own;
    for (const auto& [tensor, array] : renamed) {
        const auto found = std::ranges::find(own, tensor);
        if (found == own.end()) {
            throw InputError("{}: {} has no tensor '{}' there{}", spec.origin,
                             spec.file.filename().string(), tensor, suggestion(tensor, own));
        }
        names[found - own.begin()] = array;
    }
    return names;
}

/// The rows [first, first + count) of the first axis.
Array rows_of(Array array, std::int64_t first, std::int64_t count) {
    array.address += first * array.strides.front();
    array.shape.front() = count;
    return array;
}

class ModelStage final : public Stage {
public:
    explicit ModelStage(std::shared_ptr<const PipelineModel> model) : model_(std::move(model)) {}

    [[nodiscard]] bool is_static() const override { return true; }
    void run(Batch& batch) override { model_->run_on_frames(batch); }

private:
    std::shared_ptr<const PipelineModel> model_;
};

} // namespace

PipelineModel::PipelineModel(const ModelSpec& spec, const Context& context, Snapshot& snapshot,
                             std::span<const std::shared_ptr<PipelineModel>> loaded)
    : name_(spec.name), hash_(spec.file.empty() ? "" : snapshot.version_of(spec.file).hash),
      precision_(spec.precision) {
    const auto same = std::ranges::find_if(loaded, [&](const auto& other) {
        return other->name_ == name_ && other->hash_ == hash_ && other->precision_ == precision_ &&
               other->model_->info().file == spec.file;
    });
    model_ = same != loaded.end() ? (*same)->model_ : load(spec, context, snapshot);
    input_arrays_ = array_names_for(model_->info().inputs, spec.inputs, spec);
    output_arrays_ = array_names_for(model_->info().outputs, spec.outputs, spec);
    if (input_arrays_.empty()) throw InputError("{}: the model has no input", spec.file.string());
}

bool PipelineModel::takes_batches() const {
    return std::ranges::all_of(model_->info().inputs, [](const TensorInfo& input) {
        return !input.shape.empty() && input.shape.front() < 0;
    });
}

void PipelineModel::check_input(std::size_t input, const Array& array, const Shape& as_given,
                                std::string_view description) const {
    const auto& tensor = model_->info().inputs[input];
    bool fits = array.dtype == tensor.dtype && !array.shape.empty() &&
                array.shape.size() == tensor.shape.size() && array.count() > 0;
    for (std::size_t axis = 0; fits && axis < tensor.shape.size(); ++axis) {
        const auto wanted = tensor.shape[axis];
        fits = wanted < 0 || wanted == array.shape[axis] || (axis == 0 && wanted == 1);
    }
    if (fits) return;
    throw InputError("{} is {} {}, but the input '{}' of {} takes {} {}", description,
                     array.dtype.name(), shape_text(as_given), tensor.name,
                     model_->info().file.filename().string(), tensor.dtype.name(),
                     shape_text(tensor.shape));
}

void PipelineModel::run_on_frames(Batch& batch) const {
    const auto frames = static_cast<std::int64_t>(batch.size());
    std::vector<Array> inputs;
    for (std::size_t input = 0; input < input_arrays_.size(); ++input) {
        auto array = batch.stacked(input_arrays_[input]);
        const Shape of_a_frame(array.shape.begin() + 1, array.shape.end());
        // A frame's array may keep the model's own batch axis.
        if (of_a_frame.size() == model_->info().inputs[input].shape.size() && !of_a_frame.empty()) {
            auto merged = of_a_frame;
            merged.front() *= frames;
            array = array.reshaped(merged);
        }
        check_input(input, array, of_a_frame, formatted("the array '{}'", input_arrays_[input]));
        inputs.push_back(std::move(array));
    }
    run(batch, inputs, [&](std::size_t output, const Shape& shape) {
        auto of_a_frame = shape;
        if (shape.front() == frames) {
            of_a_frame.erase(of_a_frame.begin());
        } else {
            of_a_frame.front() /= frames;
        }
        const auto dtype = model_->info().outputs[output].dtype;
        return batch.array(output_arrays_[output], of_a_frame, dtype).reshaped(shape);
    });
}

std::vector<Array> PipelineModel::run_on(Batch& batch, std::span<const Array> inputs) const {
    if (inputs.size() != input_arrays_.size()) {
        throw InputError("the model '{}' takes {} arrays, not {}", name_, input_arrays_.size(),
                         inputs.size());
    }
    // The model's graph is tied to its addresses, so it reads the lane's copy of each input.
    std::vector<Array> copies;
    for (const auto& input : inputs) {
        check_input(copies.size(), input, input.shape, "the array");
        copies.push_back(batch.scratch(input.shape, input.dtype));
        batch.context().copies.copy(batch.queue(), copies.back(), input);
    }
    return run(batch, copies, [&](std::size_t output, const Shape& shape) {
        return batch.scratch(shape, model_->info().outputs[output].dtype);
    });
}

std::vector<Array> PipelineModel::run(Batch& batch, std::span<const Array> inputs,
                                      const MakeOutput& make_output) const {
    auto& runner = batch.lane().runner(*model_);
    const bool one_at_a_time = model_->info().inputs.front().shape.front() == 1;
    const auto runs = one_at_a_time ? inputs.front().shape.front() : 1;

    std::vector<Shape> input_shapes;
    for (const auto& input : inputs) {
        input_shapes.push_back(input.shape);
        input_shapes.back().front() /= runs;
    }
    const auto output_shapes = runner.output_shapes(input_shapes);
    std::vector<Array> outputs;
    for (auto shape : output_shapes) {
        if (shape.empty()) shape.push_back(1);
        shape.front() *= runs;
        outputs.push_back(make_output(outputs.size(), shape));
    }

    for (std::int64_t turn = 0; turn < runs; ++turn) {
        Operation operation;
        const auto parts_of = [&](std::span<const Array> arrays, std::span<const Shape> shapes,
                                  Access access) {
            std::vector<Array> parts;
            for (const auto& array : arrays) {
                const auto rows = array.shape.front() / runs;
                parts.push_back(rows_of(array, turn * rows, rows).reshaped(shapes[parts.size()]));
                operation.operands.push_back({array.buffer, access});
                batch.lane().tie(*model_, *array.buffer);
            }
            return parts;
        };
        operation.work = HostCall([&runner, read = parts_of(inputs, input_shapes, Access::read),
                                   written = parts_of(outputs, output_shapes, Access::write)] {
            runner.run(read, written);
        });
        batch.queue().submit(operation);
    }
    return outputs;
}

std::unique_ptr<Stage> make_model_stage(std::shared_ptr<const PipelineModel> model) {
    return std::make_unique<ModelStage>(std::move(model));
}

} // namespace kernhost
