#include "execution/batch_rules.hpp"

#include "core/hash.hpp"

#include <algorithm>
#include <bit>

namespace kernhost {
namespace {

constexpr std::size_t gpu_batch_size = 16;
/// The cpu device gains little from batches, and its frames would wait long for each other.
constexpr std::size_t cpu_batch_size = 4;

/// Collects the groups' periods. False if something is decided for each frame as it runs.
bool can_batch(const std::vector<StageSpec>& stages, std::vector<std::int64_t>& periods) {
    return std::ranges::all_of(stages, [&](const StageSpec& stage) {
        const auto* group = std::get_if<GroupSpec>(&stage.kind);
        if (group == nullptr) return stage.on_error != OnError::skip;
        periods.push_back(group->every);
        return group->when.empty() && can_batch(group->stages, periods);
    });
}

std::string params_key(const SourceSpec& source) {
    Hasher key;
    for (const auto& [stage, params] : source.params) {
        for (const auto& [name, param] : params) key.add(stage).add(name).add(param.json);
    }
    return key.hex();
}

} // namespace

BatchRules::BatchRules(const PipelineSpec& spec, bool models_batch, bool on_gpu)
    : wait_(spec.batching.wait) {
    const auto usual = on_gpu ? gpu_batch_size : cpu_batch_size;
    const auto limit = spec.batching.size.value_or(models_batch ? usual : 1);
    if (limit == 1 || !can_batch(spec.stages, periods_)) return;

    std::map<std::string, std::vector<SourceId>> alike;
    for (const auto& source : spec.sources) alike[params_key(source)].push_back(source.id);
    for (const auto& [key, sources] : alike) {
        const auto first = cohorts_.size();
        const auto count = (sources.size() + limit - 1) / limit;
        cohorts_.resize(first + count);
        for (std::size_t place = 0; place < sources.size(); ++place) {
            const auto number = first + place * count / sources.size();
            cohorts_[number].push_back(sources[place]);
            cohort_numbers_[sources[place]] = number;
        }
    }
}

std::span<const SourceId> BatchRules::cohort_of(SourceId source) const {
    const auto found = cohort_numbers_.find(source);
    if (found == cohort_numbers_.end()) return {};
    return cohorts_[found->second];
}

bool BatchRules::may_share(const Frame& one, const Frame& other) const {
    const auto cohort = cohort_of(one.source->spec.id);
    return std::ranges::binary_search(cohort, other.source->spec.id) &&
           std::ranges::all_of(periods_, [&](std::int64_t period) {
               return (one.index % period == 0) == (other.index % period == 0);
           });
}

bool BatchRules::allows(std::span<const Frame> frames) const {
    return std::ranges::all_of(frames.subspan(1),
                               [&](const Frame& frame) { return may_share(frames[0], frame); });
}

std::size_t BatchRules::size_for(std::size_t waiting, std::size_t cohort_size) {
    return waiting == cohort_size ? waiting : std::bit_floor(waiting);
}

std::set<std::size_t> BatchRules::sizes() const {
    std::set<std::size_t> sizes{1};
    for (const auto& cohort : cohorts_) {
        for (std::size_t waiting = 1; waiting <= cohort.size(); ++waiting) {
            sizes.insert(size_for(waiting, cohort.size()));
        }
    }
    return sizes;
}

double frame_allowance(std::size_t batch_size) {
    return 1 + static_cast<double>(batch_size - 1) / 8;
}

} // namespace kernhost
