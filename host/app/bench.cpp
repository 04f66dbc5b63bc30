#include "app/bench.hpp"

#include "core/json_text.hpp"
#include "core/text.hpp"
#include "device/open_device.hpp"
#include "run/run_trace.hpp"

#include <algorithm>

namespace kernhost {
namespace {

using Seconds = std::chrono::duration<double>;

/// In the order of RunTrace::Step.
constexpr std::array<std::string_view, 4> step_names = {"read", "submit", "wait", "write"};
/// This limit keeps a pipeline with next to no work from filling the memory with spans.
constexpr std::size_t most_results = 100'000;

class SourceListing final : public Sink {
public:
    explicit SourceListing(std::vector<std::string>& lines) : lines_(lines) {}

    void start(std::span<const SourceSummary> sources) override {
        for (const auto& source : sources) {
            lines_.push_back(formatted(R"({{"name":{},"description":{},"rate":{},"live":{}}})",
                                       json_string(source.name), json_string(source.description),
                                       source.frame_rate, source.live));
        }
    }
    void write(const FrameResult& /*result*/) override {}
    void finish() override {}

private:
    std::vector<std::string>& lines_;
};

std::string span_json(const RunTrace::Span& span) {
    std::vector<std::string> frames;
    std::vector<std::string> stages;
    frames.reserve(span.frames.size());
    stages.reserve(span.stages.size());
    for (const auto& [source, index] : span.frames) {
        frames.push_back(formatted("[{},{}]", number_of(source), index));
    }
    for (const auto& [name, time] : span.stages) {
        stages.push_back(
            formatted("{}:[{},{}]", json_string(name), time.device_seconds, time.host_seconds));
    }
    return formatted(R"(["{}",{},{},{},[{}],{{{}}}])",
                     step_names.at(static_cast<std::size_t>(span.step)),
                     Seconds(span.start.time_since_epoch()).count(),
                     Seconds(span.end.time_since_epoch()).count(), span.lane, joined(frames, ","),
                     joined(stages, ","));
}

std::string setting_json(Job& job) {
    const auto pipeline = job.versions().running();
    const auto& context = job.context();
    std::vector<std::string> stages;
    std::vector<std::string> models;
    for (const auto& stage : pipeline->stage_files()) stages.push_back(json_string(stage.name));
    for (const auto& model : pipeline->models()) {
        models.push_back(json_string(model->name()) + ":" +
                         json_string(model->model().info().runtime));
    }
    return formatted(R"("device":{},"name":{},"mapped":{},"stages":[{}],"models":{{{}}})",
                     json_string(device_label(context.device().info())),
                     json_string(context.device().info().name), context.resources.maps_pictures,
                     joined(stages), joined(models));
}

/// The size of the batches that most frames went in.
std::size_t usual_batch_size(const RunTrace& trace) {
    std::map<std::size_t, std::size_t> frames_by_size{{1, 0}};
    for (const auto& span : trace.spans()) {
        const auto size = span.frames.size();
        if (span.step == RunTrace::Step::submit) frames_by_size[size] += size;
    }
    return std::ranges::max_element(frames_by_size, {}, [](auto entry) { return entry.second; })
        ->first;
}

/// At the shapes that the model last met in a batch of that size, or else in any batch.
std::string layers_json(const PipelineModel& model, Lane& lane, std::size_t batch_size) {
    auto met = model.met_shapes();
    std::ranges::stable_partition(met, [&](const auto& each) { return each.frames != batch_size; });
    if (met.empty()) return "null";
    std::vector<std::string> layers;
    for (const auto& layer : lane.runner(model.model()).time_layers(met.back().inputs)) {
        layers.push_back(formatted(R"({{"name":{},"detail":{},"microseconds":{}}})",
                                   json_string(layer.name), json_string(layer.detail),
                                   layer.microseconds));
    }
    return formatted(R"({{"batch_size":{},"times":[{}]}})", met.back().inputs.front().front(),
                     joined(layers, ","));
}

std::string layers_json(const Pipeline& pipeline, std::size_t batch_size) {
    std::vector<std::string> models;
    for (const auto& model : pipeline.models()) {
        models.push_back(json_string(model->name()) + ":" +
                         layers_json(*model, *pipeline.lanes().front(), batch_size));
    }
    return formatted(R"("layers":{{{}}})", joined(models));
}

} // namespace

int trace_pipeline(JobOptions options, double seconds, bool layers, int descriptor) {
    const bool writes = !options.overrides.outputs.empty();
    JobPlan plan(std::move(options));
    plan.require_sources();
    // The file's own outputs may hold results that matter.
    if (!writes) plan.endpoints = {.sources = plan.endpoints.sources};
    if (!writes) plan.spec.outputs.clear();
    const OutputClaim claim(plan.spec, plan.options.earlier);
    RunControl control;
    Job job(plan.options, {plan.endpoints, plan.piped}, control);

    for (const std::string_view pass : {"throughput", "stages", "latency"}) {
        std::optional<RunTrace::Time> first_result;
        std::size_t results = 0;
        RunTrace trace(pass == "stages", [&] {
            if (!first_result) first_result = RunTrace::now();
            if (RunTrace::now() - *first_result > Seconds(seconds) || ++results == most_results) {
                control.stop = true;
            }
        });
        std::vector<std::string> sources;
        auto sinks = all_sinks(plan.spec);
        sinks.push_back(std::make_unique<SourceListing>(sources));
        job.change_feed({plan.options.feed.max_frames, pass == "latency", true});
        control.stop = false;
        control.trace = &trace;
        job.run(sinks, first_starts(claim, plan.options.earlier), claim.refusal());
        control.trace = nullptr;
        require_no_losses(sinks);

        std::vector<std::string> spans(trace.spans().size());
        std::ranges::transform(trace.spans(), spans.begin(), span_json);
        auto setting = setting_json(job);
        if (layers && pass == "throughput") {
            setting += "," + layers_json(*job.versions().running(), usual_batch_size(trace));
        }
        const auto line = formatted(R"({{"pass":"{}",{},"sources":[{}],"spans":[{}]}})", pass,
                                    setting, joined(sources), joined(spans, ","));
        write_all(descriptor, line + '\n', "the spans");
    }
    return 0;
}

} // namespace kernhost
