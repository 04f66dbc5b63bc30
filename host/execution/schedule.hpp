#pragma once

#include "execution/profiler_ranges.hpp"
#include "execution/program_cache.hpp"
#include "execution/stage.hpp"

namespace kernhost {

struct ScheduleCounts {
    /// Times that a stage's own code ran, to be recorded or not.
    std::uint64_t stage_calls = 0;
    std::uint64_t recordings = 0;
    std::uint64_t replays = 0;
};

/// The stages in running order, with adjacent static ones merged into segments that are recorded
/// once and then replayed. One thread at a time runs it.
class Schedule : Immovable {
public:
    /// Without `replay`, static stages run like any others.
    Schedule(bool replay, const LibrarySearch& libraries) : replay_(replay), profiler_(libraries) {}

    /// `name` is empty for the host's own stages.
    void add(std::string name, std::unique_ptr<Stage> stage, OnError on_error);
    /// The stages added between these two calls run only when the group's conditions hold.
    void begin_group(const GroupSpec& group);
    void end_group();

    /// Queues every stage's work. An error names the stage and the frame, and is noted in the
    /// frames, with the stages that it kept from running. It is thrown unless the stage may skip.
    void run(Batch& batch);
    /// For a batch that has finished, on any thread: asks its models for their faults. A frame that
    /// has one loses its results, and gets the error of the stage that ran the model.
    void take_faults(Batch& batch) const;

    [[nodiscard]] const ScheduleCounts& counts() const { return counts_; }
    [[nodiscard]] const std::string& name_of(std::size_t stage) const {
        return stages_[stage].name;
    }

private:
    struct Entry {
        std::string name;
        std::unique_ptr<Stage> stage;
        OnError on_error = OnError::rollback;
        bool only_for_previews = false;
    };
    struct Direct {
        std::size_t stage = 0;
    };
    struct Segment {
        StageRange stages;
        /// Profilers show this name.
        std::string name;
    };
    struct Gate {
        std::int64_t every = 1;
        std::string when;
        std::string origin;
        bool only_for_previews = false;
        std::size_t first_stage = 0;
        std::size_t end_stage = 0;
        /// Where to go on when the group is skipped.
        std::size_t end_step = 0;
    };

    /// First drops those that use memory which the lane has given up.
    ProgramCache& programs_of(Lane& lane);
    void call(Batch& batch, std::size_t stage);
    void run_directly(Batch& batch, std::size_t stage);
    void run_segment(Batch& batch, const Segment& segment, bool ends_batch);
    /// Replays the stages, after recording them if no recording fits. `name` is for profilers.
    void replay(Batch& batch, StageRange stages, const std::string& name, bool ends_batch);
    /// Null if a stage that may skip has failed.
    std::unique_ptr<Program> record(Batch& batch, StageRange stages);
    static bool opens(const Gate& gate, Batch& batch);
    [[nodiscard]] bool may_skip(const Batch& batch, std::size_t stage) const;
    void note_error(Batch& batch, std::size_t stage, const std::string& message) const;
    void note_fault(const Batch& batch, Frame& frame, std::size_t stage,
                    std::string_view fault) const;
    void mark_skipped(std::span<Frame> frames, std::size_t first_stage,
                      std::size_t end_stage) const;

    bool replay_;
    ProfilerRanges profiler_;
    std::vector<Entry> stages_;
    std::vector<std::variant<Direct, Segment, Gate>> steps_;
    std::vector<std::size_t> open_gates_;
    bool can_extend_segment_ = false;
    std::map<const Lane*, ProgramCache> programs_;
    StageOrder order_;
    ScheduleCounts counts_;
};

} // namespace kernhost
