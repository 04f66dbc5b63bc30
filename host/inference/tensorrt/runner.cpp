#include "inference/tensorrt/runner.hpp"

#include "core/error.hpp"
#include "device/device_error.hpp"
#include "device/work_queue.hpp"
#include "inference/tensorrt/execution.hpp"

#include <algorithm>
#include <list>

namespace kernhost::tensorrt {
namespace {

/// Each holds the memory of a run.
constexpr std::size_t max_executions = 4;
constexpr std::size_t max_known_shapes = 256;

std::vector<Shape> with_rows(std::vector<Shape> shapes, std::int64_t rows) {
    for (auto& shape : shapes) shape.front() = rows;
    return shapes;
}

/// What belongs to `count` inputs from `first`, of arrays that serve `rows` inputs.
std::vector<Array> part_of(std::span<const Array> arrays, std::int64_t rows, std::int64_t first,
                           std::int64_t count) {
    std::vector<Array> parts(arrays.begin(), arrays.end());
    for (auto& part : parts) {
        part.address += part.bytes() / rows * first;
        part.shape.front() = part.shape.front() / rows * count;
    }
    return parts;
}

class Runner final : public LibraryRunner {
public:
    Runner(ModelInfo model, std::shared_ptr<Engine> usual, EngineFor engine_for,
           std::shared_ptr<Stream> stream)
        : model_(std::move(model)), usual_(std::move(usual)), engine_for_(std::move(engine_for)),
          stream_(std::move(stream)) {}

    std::vector<Shape> output_shapes(const std::vector<Shape>& input_shapes) override {
        if (const auto known = known_.find(input_shapes); known != known_.end()) {
            return known->second;
        }
        if (known_.size() == max_known_shapes) known_.clear();
        return known_[input_shapes] =
                   naming_the_file<InputError>([&] { return work_out_shapes(input_shapes); });
    }

    void warm_up() override {
        if (!usual_) return;
        std::vector<Array> inputs;
        std::vector<Shape> shapes;
        for (const auto& input : model_.inputs) {
            const auto& tensor = usual_->tensors()[usual_->index_of(input.name)];
            if (tensor.most.empty()) return; // The pipeline refuses a scalar, with the reason.
            shapes.push_back(tensor.most);
            shapes.back().front() = std::max<std::int64_t>(tensor.least.front(), 1);
            inputs.push_back(zeros(shapes.back(), input.dtype));
        }
        std::vector<Array> outputs;
        for (const auto& shape : output_shapes(shapes)) {
            outputs.push_back(zeros(shape, model_.outputs[outputs.size()].dtype));
        }
        run(inputs, outputs);
        stream_->synchronize();
    }

    void run(std::span<const Array> inputs, std::span<const Array> outputs) override {
        std::vector<Shape> shapes;
        for (const auto& input : inputs) shapes.push_back(input.shape);
        naming_the_file<Error>([&] {
            const auto [execution, at_once] = execution_for(shapes);
            const auto rows = shapes.front().front();
            if (at_once == rows) {
                execution->enqueue(inputs, outputs);
                return;
            }
            for (std::int64_t first = 0; first < rows; first += at_once) {
                const auto count = std::min(at_once, rows - first);
                execution->enqueue(part_of(inputs, rows, first, count),
                                   part_of(outputs, rows, first, count));
            }
        });
    }

private:
    template <class Failure, class Work>
    auto naming_the_file(const Work& work) -> decltype(work()) {
        try {
            return work();
        } catch (const InputError&) {
            throw;
        } catch (const DeviceError&) {
            throw;
        } catch (const Error& error) {
            throw Failure("{}: {}", model_.file.string(), std::string_view(error.what()));
        }
    }

    /// With the rows that it takes at once.
    std::pair<Execution*, std::int64_t> execution_for(const std::vector<Shape>& inputs) {
        for (auto each = executions_.begin(); each != executions_.end(); ++each) {
            if (const auto rows = rows_at_once(each->engine(), model_, inputs)) {
                executions_.splice(executions_.begin(), executions_, each);
                return {&executions_.front(), *rows};
            }
        }
        const auto engine = engine_for_(inputs);
        const auto rows = rows_at_once(*engine, model_, inputs);
        if (!rows) throw Error("its engine does not take {}", shape_text(inputs.front()));
        if (executions_.size() == max_executions) {
            stream_->synchronize(); // Its memory is about to go.
            executions_.pop_back();
        }
        return {&executions_.emplace_front(engine, model_, stream_), *rows};
    }

    std::vector<Shape> work_out_shapes(const std::vector<Shape>& inputs) {
        const auto [execution, at_once] = execution_for(inputs);
        const auto rows = inputs.front().front();
        if (at_once == rows) return execution->output_shapes(inputs);

        // The batch runs in parts, whose outputs must join up along their first axis.
        const auto last_rows = (rows - 1) % at_once + 1;
        const auto last = execution->output_shapes(with_rows(inputs, last_rows));
        auto shapes = execution->output_shapes(with_rows(inputs, at_once));
        for (std::size_t output = 0; output < shapes.size(); ++output) {
            auto& shape = shapes[output];
            const auto each = shape.empty() || shape[0] % at_once != 0 ? 0 : shape[0] / at_once;
            if (each > 0) shape[0] = each * last_rows;
            if (each == 0 || shape != last[output]) {
                throw Error("its engine takes {} inputs at once, not {}, and '{}' has no batch "
                            "axis to join the parts along",
                            at_once, rows, model_.outputs[output].name);
            }
            shape[0] = each * rows;
        }
        return shapes;
    }

    Array zeros(const Shape& shape, DType dtype) {
        auto array = allocate_array(*usual_->platform().resources.memory, shape, dtype);
        run_operation(stream_, {Fill{array.address, array.bytes()}, {{array.buffer}}});
        return array;
    }

    ModelInfo model_;
    std::shared_ptr<Engine> usual_;
    EngineFor engine_for_;
    std::shared_ptr<Stream> stream_;
    /// Most recently used first.
    std::list<Execution> executions_;
    std::map<std::vector<Shape>, std::vector<Shape>> known_;
};

} // namespace

std::unique_ptr<LibraryRunner> make_runner(ModelInfo model, std::shared_ptr<Engine> usual,
                                           EngineFor engine_for, std::shared_ptr<Stream> stream) {
    return std::make_unique<Runner>(std::move(model), std::move(usual), std::move(engine_for),
                                    std::move(stream));
}

} // namespace kernhost::tensorrt
