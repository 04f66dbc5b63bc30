#include "pipeline/pipeline.hpp"

#include "core/log.hpp"
#include "pipeline/download_stages.hpp"

namespace kernhost {

Pipeline::Pipeline(const PipelineSpec& spec, std::shared_ptr<Context> context,
                   const MakeScriptLoader& make_loader, const PipelineOptions& options)
    : parts_{.context = std::move(context),
             .snapshot = std::make_shared<Snapshot>(),
             .sources = spec.sources},
      schedule_(options.replay) {
    if (!spec.text.empty()) parts_.snapshot->add(spec.file, spec.text);
    for (const auto& model : spec.models) {
        parts_.models.push_back(
            std::make_shared<PipelineModel>(model, *parts_.context, *parts_.snapshot));
    }
    loader_ = make_loader(parts_);
    add_stages(spec.stages);
    schedule_.add({}, make_results_download());
    if (options.download_pictures) schedule_.add({}, make_picture_download());

    const auto& resources = parts_.context->resources;
    while (lanes_.size() < options.lanes) {
        lanes_.push_back(std::make_unique<Lane>(resources, resources.device->make_stream()));
        for (const auto& model : parts_.models) lanes_.back()->runner(model->model());
    }
}

Pipeline::~Pipeline() {
    // Models and kernels must outlive the work that a failed batch left behind.
    try {
        for (const auto& lane : lanes_) lane->stream()->synchronize();
    } catch (const std::exception& error) {
        log::debug("while closing a pipeline: {}", std::string_view(error.what()));
    }
}

void Pipeline::add_stages(const std::vector<StageSpec>& stages) {
    for (const auto& [kind] : stages) {
        if (const auto* script = std::get_if<ScriptSpec>(&kind)) {
            schedule_.add(script->name, loader_->load(*script));
        } else if (const auto* use = std::get_if<ModelUse>(&kind)) {
            const auto& model = parts_.models[use->model];
            schedule_.add(model->name(), make_model_stage(model));
        } else {
            const auto& group = std::get<GroupSpec>(kind);
            schedule_.begin_group(group);
            add_stages(group.stages);
            schedule_.end_group();
        }
    }
}

std::unique_ptr<Batch> Pipeline::submit(Lane& lane, std::vector<Frame> frames) {
    lane.release_kept_arrays();
    auto batch = std::make_unique<Batch>(context(), lane, std::move(frames));
    schedule_.run(*batch);
    for (auto& frame : batch->frames()) {
        // Here, so that the threads that finish the batch never need the interpreter.
        frame.script_meta.reset();
        frame.image.buffer->begin_use(lane.stream(), Access::write);
    }
    lane.join_arrays();
    lane.stream()->record(lane.done());
    return batch;
}

void Pipeline::wait(Batch& batch) {
    batch.lane().done().synchronize();
    // So that the next owners of this memory need not wait for the lane's next batch.
    for (const auto& frame : batch.frames()) {
        if (frame.download) frame.download->buffer->settle();
        if (!frame.image.buffer->held()) frame.image.buffer->settle();
    }
}

} // namespace kernhost
