// The reloads that an application asks for, and waits for.

#include "core/error.hpp"
#include "core/log.hpp"
#include "run/reload/refusal.hpp"
#include "run/reload/reloader.hpp"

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

void Reloader::reload_now() {
    const std::scoped_lock loading(loading_);
    const auto snapshot = loader_.snapshot_of_disk({});
    snapshot->settings = versions_.newest()->snapshot().settings;
    const auto note_files = [&] {
        const auto files = loader_.own_files(*snapshot);
        reloaded_files_ = manifest_of(files);
        watched_.set_failed(stamps_of(files));
        watched_.wake();
    };
    try {
        versions_.propose(loader_.load(snapshot, versions_.running().get()));
    } catch (const std::exception& error) {
        note_files();
        throw InputError("{}", locate_refusal(error.what(), snapshot->files()).message);
    }
    note_files();
}

void Reloader::load_again(std::span<const std::string> settings) {
    const std::scoped_lock loading(loading_);
    for (;;) {
        std::unique_lock turn(versions_.turns());
        const auto current = versions_.running();
        const auto latest = versions_.newest();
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
        // If a trial or a rollback came meanwhile, what was loaded is out of date.
        if (versions_.running() != current || versions_.newest() != latest) continue;
        versions_.propose(candidate);
        if (!replacement) return;
        replacement->share_model_arrays(*current);
        versions_.run_from_now(std::move(replacement), Running::Cause::start);
        return;
    }
}

} // namespace kernhost
