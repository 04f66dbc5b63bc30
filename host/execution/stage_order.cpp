#include "execution/stage_order.hpp"

#include "execution/lane.hpp"

namespace kernhost {

void StageOrder::before(Lane& lane, StageRange stages) {
    if (latest_.size() <= stages.last) latest_.resize(stages.last + 1);
    const Event* awaited = nullptr;
    for (auto stage = stages.first; stage <= stages.last; ++stage) {
        const auto& [other, finished] = latest_[stage];
        if (other == nullptr || other == &lane || finished == awaited) continue;
        lane.stream()->wait(*finished);
        awaited = finished;
    }
}

void StageOrder::after(Lane& lane, StageRange stages, bool ends_batch) {
    auto& finished = ends_batch ? lane.done() : lane.stage_event(stages.last);
    if (!ends_batch) lane.stream()->record(finished);
    for (auto stage = stages.first; stage <= stages.last; ++stage) {
        latest_[stage] = {&lane, &finished};
    }
}

} // namespace kernhost
