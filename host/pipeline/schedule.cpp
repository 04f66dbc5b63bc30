#include "pipeline/schedule.hpp"

#include "core/error.hpp"
#include "pipeline/host_values.hpp"

#include <algorithm>

namespace kernhost {
namespace {

class RecordingScope : Immovable {
public:
    RecordingScope(Batch& batch, Recording& recording) : batch_(batch) {
        batch_.record_into(&recording);
    }
    ~RecordingScope() { batch_.record_into(nullptr); }

private:
    Batch& batch_;
};

std::string place_of(const std::string& stage, const Frame& frame) {
    const auto where = frame.picture_file.empty()
                           ? formatted("frame {} of {}", frame.index, frame.source->spec.name)
                           : frame.picture_file.string();
    return stage.empty() ? formatted("on {}", where)
                         : formatted("the stage '{}' failed on {}", stage, where);
}

} // namespace

void Schedule::add(std::string name, std::unique_ptr<Stage> stage) {
    const auto number = stages_.size();
    const bool recordable = replay_ && stage->is_static();
    stages_.push_back({std::move(name), std::move(stage)});
    if (!recordable) {
        steps_.emplace_back(Direct{number});
    } else if (can_extend_segment_) {
        std::get<Segment>(steps_.back()).stages.last = number;
    } else {
        steps_.emplace_back(Segment{{number, number}});
    }
    can_extend_segment_ = recordable;
}

void Schedule::begin_group(const GroupSpec& group) {
    open_gates_.push_back(steps_.size());
    steps_.emplace_back(Gate{group.every, group.when, group.origin, stages_.size()});
    can_extend_segment_ = false;
}

void Schedule::end_group() {
    auto& gate = std::get<Gate>(steps_[open_gates_.back()]);
    open_gates_.pop_back();
    gate.end_stage = stages_.size();
    gate.end_step = steps_.size();
    can_extend_segment_ = false;
}

void Schedule::run(Batch& batch) {
    for (std::size_t next = 0; next < steps_.size();) {
        const auto& step = steps_[next++];
        if (const auto* direct = std::get_if<Direct>(&step)) {
            const StageRange only{direct->stage, direct->stage};
            order_.before(batch.lane(), only);
            call(batch, direct->stage);
            order_.after(batch.lane(), only);
        } else if (const auto* segment = std::get_if<Segment>(&step)) {
            run_segment(batch, segment->stages);
        } else if (const auto& gate = std::get<Gate>(step); !opens(gate, batch)) {
            mark_skipped(gate, batch);
            next = gate.end_step;
        }
    }
}

void Schedule::call(Batch& batch, std::size_t stage) {
    const auto& [name, code] = stages_[stage];
    if (!name.empty()) ++counts_.stage_calls;
    batch.enter_stage(stage);
    try {
        code->run(batch);
    } catch (const InputError& error) {
        throw InputError("{}: {}", place_of(name, batch.frames().front()),
                         std::string_view(error.what()));
    } catch (const std::exception& error) {
        throw Error("{}: {}", place_of(name, batch.frames().front()),
                    std::string_view(error.what()));
    }
}

void Schedule::run_segment(Batch& batch, StageRange stages) {
    auto* program = batch.lane().find_program(stages.first, batch);
    if (program != nullptr) {
        ++counts_.replays;
    } else {
        ++counts_.recordings;
        program = &batch.lane().add_program(stages.first, record(batch, stages));
    }
    program->run(batch, order_);
}

std::unique_ptr<Program> Schedule::record(Batch& batch, StageRange stages) {
    Recording recording{.before = batch.frames()};
    {
        const RecordingScope scope(batch, recording);
        for (auto stage = stages.first; stage <= stages.last; ++stage) {
            call(batch, stage);
            recording.stages.resize(recording.operations.size(), stage);
        }
    }
    auto program = std::make_unique<Program>(batch.context().device(), recording, batch.frames());
    // Nothing has run yet: the first frame is replayed like every later one.
    batch.frames() = std::move(recording.before);
    return program;
}

bool Schedule::opens(const Gate& gate, Batch& batch) {
    if (batch.size() != 1) throw Error("{}: a group takes one frame at a time", gate.origin);
    const auto& frame = batch.frames().front();
    if (frame.index % gate.every != 0) return false;
    if (gate.when.empty()) return true;

    const auto* found = batch.find(0, gate.when);
    if (found == nullptr) {
        // The stage that makes it may itself have been skipped.
        if (!frame.skipped.empty()) return false;
        throw InputError("{}: when: {}", gate.origin, batch.explain_missing(0, gate.when));
    }
    auto& context = batch.context();
    const auto copy =
        batch.lane().array("#when", found->array.shape, found->array.dtype, MemoryKind::pinned);
    context.copies.copy(batch.queue(), copy, found->array);
    batch.lane().stream()->synchronize();
    return any_nonzero(copy);
}

void Schedule::mark_skipped(const Gate& gate, Batch& batch) const {
    for (auto& frame : batch.frames()) {
        for (auto stage = gate.first_stage; stage < gate.end_stage; ++stage) {
            frame.skipped.push_back(stages_[stage].name);
        }
    }
}

} // namespace kernhost
