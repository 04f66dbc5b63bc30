#include "run/reload/earlier_versions.hpp"

#include "core/error.hpp"
#include "core/log.hpp"

namespace kernhost {

void EarlierVersions::add(const Pipeline& replaced) {
    constexpr std::size_t most = 3;
    if (files_.size() == most) files_.erase(files_.begin());
    files_.push_back(loader_.own_files(replaced.snapshot()));
}

std::shared_ptr<Snapshot> EarlierVersions::take_newest() {
    auto snapshot = loader_.snapshot_of(std::move(files_.back()));
    files_.pop_back();
    return snapshot;
}

std::shared_ptr<Pipeline> EarlierVersions::load_in_place_of(const Pipeline& failed) {
    while (!empty()) {
        // Going back must not look like a change, or the failed version would be loaded again.
        auto stamps = stamps_of(loader_.own_files(failed.snapshot()));
        for (const auto& [file, version] : files_.back()) stamps.emplace(file, stamp_of(file));
        watched_.add_failed(std::move(stamps));

        const auto snapshot = take_newest();
        snapshot->settings = failed.snapshot().settings;
        try {
            std::shared_ptr<Pipeline> earlier = loader_.load(snapshot, &failed);
            earlier->share_model_arrays(failed);
            return earlier;
        } catch (const InputError& error) {
            log::warning("the version before cannot be loaded: {}", std::string_view(error.what()));
        }
    }
    return nullptr;
}

} // namespace kernhost
