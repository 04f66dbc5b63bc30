// What an application asks of Versions, and waits for.

#include "core/error.hpp"
#include "core/log.hpp"
#include "pipeline/reload/refusal.hpp"
#include "pipeline/reload/versions.hpp"

namespace kernhost {
namespace {

std::vector<std::string> merged(std::vector<std::string> settings,
                                std::span<const std::string> later) {
    for (const auto& setting : later) {
        const auto key = setting.substr(0, setting.find('=') + 1);
        std::erase_if(settings, [&](const std::string& each) { return each.starts_with(key); });
        settings.push_back(setting);
    }
    return settings;
}

} // namespace

void Versions::reload_now() {
    const std::scoped_lock loading(loading_);
    const auto snapshot = loader_.snapshot_of_disk({});
    snapshot->settings = newest()->snapshot().settings;
    const auto note_files = [&] {
        const auto files = loader_.own_files(*snapshot);
        reloaded_files_ = manifest_of(files);
        const std::scoped_lock lock(mutex_);
        failed_files_.clear();
        for (const auto& [file, version] : files) failed_files_.emplace(file, version.stamp);
        watcher_.wake();
    };
    try {
        const std::shared_ptr<Pipeline> candidate = loader_.load(snapshot, running().get());
        // Between frames, so that none finds neither the last candidate nor this one.
        const std::scoped_lock turn(turns_);
        retire(withdraw_candidate());
        propose(candidate);
    } catch (const std::exception& error) {
        note_files();
        throw InputError("{}", locate_refusal(error.what(), snapshot->files()).message);
    }
    note_files();
}

void Versions::load_again(std::span<const std::string> settings) {
    const std::scoped_lock loading(loading_);
    for (;;) {
        std::unique_lock turn(turns_);
        const auto current = running();
        const auto latest = newest();
        turn.unlock();
        const auto with_settings = [&](const Pipeline& version) -> std::shared_ptr<Pipeline> {
            const auto snapshot = loader_.snapshot_of(loader_.own_files(version.snapshot()));
            snapshot->settings = merged(latest->snapshot().settings, settings);
            return loader_.load(snapshot, current.get());
        };
        const auto candidate = latest == current ? nullptr : with_settings(*latest);
        std::shared_ptr<Pipeline> replacement;
        try {
            replacement = with_settings(*current);
        } catch (const InputError& error) {
            if (!candidate) throw;
            log::debug("only the waiting version takes that: {}", std::string_view(error.what()));
        }

        turn.lock();
        if (running() != current || newest() != latest) continue; // A trial or a rollback came.
        retire(withdraw_candidate());
        propose(candidate);
        if (!replacement) return;
        replacement->share_model_arrays(*current);
        run_from_now(std::move(replacement), Running::Cause::start);
        return;
    }
}

} // namespace kernhost
