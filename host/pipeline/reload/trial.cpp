#include "pipeline/reload/trial.hpp"

#include "pipeline/picture_copy.hpp"

#include <algorithm>

namespace kernhost {
namespace {

Frame copy_of(const Frame& frame, Context& context, Lane& lane) {
    auto copy = frame;
    // A source of its own, so that no recording on the copied state can serve a real frame.
    copy.source = std::make_shared<SourceState>(*frame.source);
    copy.image = allocate_image(*context.resources.memory, frame.image.layout);
    copy.pushed.reset();
    copy_picture(lane.stream(), copy.image, frame.image);
    return copy;
}

bool is_unchanged(const std::string& stage, const Pipeline& candidate, const Pipeline& running) {
    const auto hash_in = [&](const Pipeline& pipeline) {
        const auto& stages = pipeline.stage_files();
        const auto found = std::ranges::find(stages, stage, &StageFile::name);
        return found == stages.end() ? std::string() : found->hash;
    };
    return hash_in(candidate) == hash_in(running);
}

} // namespace

std::optional<std::string> run_trial(Pipeline& candidate, const Pipeline& running, std::size_t lane,
                                     std::span<const Frame> frames, HangDetector& hangs) {
    if (!candidate.batch_rules().allows(frames)) frames = frames.first(1);
    const HangDetector::Task task(
        hangs, [&](double timeouts) { return timeouts > frame_allowance(frames.size()); },
        [] { return "the new version's trial"; }, false);

    auto& own_lane = *candidate.lanes().at(lane);
    candidate.share_model_arrays(running);
    Batch batch(candidate.context(), own_lane, {});
    batch.purpose = Batch::Purpose::trial;
    std::optional<std::string> failure;
    try {
        for (const auto& frame : frames) {
            batch.frames().push_back(copy_of(frame, candidate.context(), own_lane));
        }
        candidate.copy_state(running, frames);
        candidate.submit(batch);
    } catch (const std::exception& error) {
        failure = error.what();
        Pipeline::abandon(batch);
    }
    candidate.wait(batch);
    for (const auto& frame : batch.frames()) {
        if (!failure && frame.faulted) failure = frame.error->message;
        // A stage that may skip frames may skip this one too, unless it is what has changed.
        if (!failure && frame.error && !is_unchanged(frame.error->stage, candidate, running)) {
            failure = frame.error->message;
        }
        own_lane.forget_programs_for(*frame.source);
    }
    return failure;
}

} // namespace kernhost
