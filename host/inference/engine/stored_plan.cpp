#include "inference/engine/stored_plan.hpp"

#include "compile/module_format.hpp"
#include "compile/precompiled.hpp"
#include "core/app_layout.hpp"
#include "core/cache_folder.hpp"
#include "core/hash.hpp"

#include <nlohmann/json.hpp>

namespace kernhost::engine {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Target, architecture, processors, shared_bytes)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(WideTensors, chosen, from)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Tiling, rows, columns, warps_down, warps_across, warps_along,
                                   tile_width, tile_height, chunk, stages, round, ahead, resident,
                                   releases_early)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Choices, target, precision, batching, wide, tilings)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Expectation, node, samples, largest, noise)

namespace {

using nlohmann::json;

// A plan is stored as a module whose image is CBOR, which gives it a checksum, and lets a
// KernelCache hold it. Only the host that made a plan ever reads it.

CompiledModule packed(const StoredPlan& plan) {
    json fields{{"choices", plan.choices}, {"refusal", plan.refusal}, {"modules", json::array()}};
    if (plan.expectations) fields["expectations"] = *plan.expectations;
    for (const auto& module : plan.modules.all()) {
        const auto bytes = serialised(module);
        fields["modules"].push_back(json::binary({bytes.begin(), bytes.end()}));
    }
    CompiledModule whole;
    json::to_cbor(fields, whole.image);
    return whole;
}

std::optional<StoredPlan> unpacked(const std::optional<CompiledModule>& whole) {
    if (!whole) return std::nullopt;
    const auto fields = json::from_cbor(whole->image);
    StoredPlan plan{.choices = fields.at("choices"), .refusal = fields.at("refusal")};
    if (fields.contains("expectations"))
        plan.expectations = fields["expectations"].get<Expectations>();
    for (const auto& each : fields.at("modules")) {
        const auto& bytes = each.get_binary();
        plan.modules.add(deserialised_module(std::string(bytes.begin(), bytes.end())).value());
    }
    return plan;
}

fs::path plan_in(const fs::path& folder, const std::string& key) {
    return folder / (key + ".plan");
}

} // namespace

StoredPlan unchecked_plan(const ModelSource& source, std::span<const Shape> inputs,
                          const Graph& graph, Batching batching, const Target& target,
                          const RuntimeLayout& layout) {
    StoredPlan plan{.choices = {target, source.precision(), batching},
                    .expectations = expectations_for(source, inputs, graph, batching, layout)};
    if (source.precision() == Precision::fp16) plan.choices.wide = wide_tensors(*plan.expectations);
    if (source.precision() == Precision::fp32) plan.choices.wide.from = 0;
    return plan;
}

std::string title_for(const ModelSource& source, Batching batching) {
    return formatted("compiling {}{}", source.name(),
                     std::string_view(batching == Batching::batches ? " for batches" : ""));
}

void write_for_app(const fs::path& folder, const std::string& key, const StoredPlan& plan) {
    fs::create_directories(folder);
    write_file_atomically(plan_in(folder, key), serialised(packed(plan)));
}

PlanCache::PlanCache(const DeviceInfo& device, std::string maker)
    : cache_(cache_folder() / "plans", kernel_cache_limit()), maker_(std::move(maker)) {
    const auto app = running_app();
    if (!app) return;
    const auto plans = app->root / "plans";
    std::vector<std::string> kinds;
    std::error_code absent;
    for (const auto& entry : fs::directory_iterator(plans, absent)) {
        kinds.push_back(entry.path().filename());
    }
    for (const auto& kind : loadable_kinds(kinds, device)) app_folders_.push_back(plans / kind);
}

std::optional<StoredPlan> PlanCache::find(const std::string& key) const {
    if (auto plan = unpacked(cache_.find(Hasher().add(key).add(maker_).hex()))) return plan;
    for (const auto& folder : app_folders_) {
        if (!fs::exists(plan_in(folder, key))) continue;
        if (auto plan = unpacked(deserialised_module(read_file(plan_in(folder, key))))) return plan;
    }
    return std::nullopt;
}

void PlanCache::store(const std::string& key, const StoredPlan& plan) const {
    cache_.store(Hasher().add(key).add(maker_).hex(), packed(plan));
}

} // namespace kernhost::engine
