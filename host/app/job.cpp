#include "app/job.hpp"

#include "core/cache_folder.hpp"
#include "core/error.hpp"
#include "core/log.hpp"
#include "device/open_device.hpp"
#include "pipeline/pipeline_file.hpp"
#include "pipeline/runner.hpp"

#include <dlfcn.h>

namespace kernhost {
namespace {

RuntimeLayout runtime_round_this_library() {
    Dl_info self{};
    if (dladdr(reinterpret_cast<void*>(&runtime_round_this_library), &self) == 0) {
        throw Error("cannot tell where libkernhost.so was loaded from");
    }
    const RuntimeLayout layout{fs::canonical(self.dli_fname).parent_path().parent_path()};
    if (!fs::exists(layout.python_home())) {
        throw Error("{} is missing: libkernhost.so must stay in its runtime folder",
                    layout.python_home().string());
    }
    return layout;
}

} // namespace

python::Settings resolve_settings(const HostOptions& options) {
    python::Settings settings{.layout = runtime_round_this_library(), .device = options.device};
    if (settings.device.empty()) {
        settings.device = environment_variable("KERNHOST_DEVICE").value_or("auto");
    }
    DeviceChoice::parse(settings.device);

    auto sites = options.sites;
    for (auto& site : split(environment_variable("KERNHOST_SITE").value_or(""), ':')) {
        if (!site.empty()) sites.push_back(std::move(site));
    }
    for (const auto& site : sites) {
        std::error_code absent;
        const auto folder = fs::canonical(resolve_path(site, {}), absent);
        if (!fs::is_directory(folder, absent)) {
            throw InputError("{}: there is no such folder of packages (from --site or "
                             "KERNHOST_SITE)",
                             site);
        }
        settings.sites.push_back(folder);
    }
    return settings;
}

JobPlan::JobPlan(JobOptions given)
    : options(std::move(given)), settings(resolve_settings(options.host)),
      spec(read_pipeline(options.pipeline, settings.layout)) {
    replace_inputs_and_outputs(spec, options.overrides);
    if (!make_sinks(spec).pictures.empty()) add_drawing(spec, settings.layout);
    apply_settings(spec, options.overrides.settings);
}

void JobPlan::require_sources() const {
    if (spec.sources.empty()) {
        throw InputError("{} names no source; give one with --source", options.pipeline);
    }
}

Job::Job(const JobPlan& plan, std::optional<int> checked_architecture)
    : sources_(plan.spec.sources), feed_(plan.options.feed) {
    python::start_interpreter(plan.settings);
    const auto context = python::make_context(plan.settings);
    if (checked_architecture) {
        context->checked_target.emplace(
            DeviceInfo{.kind = DeviceKind::cuda, .architecture = *checked_architecture},
            context->libraries, cache_folder());
    }
    pipeline_ = std::make_unique<Pipeline>(
        plan.spec, context, python::make_script_loader,
        PipelineOptions{.replay = plan.options.replay,
                        .download_pictures = !make_sinks(plan.spec).pictures.empty()});
    log::debug("loaded version {}", pipeline_->version());
}

void Job::run(std::span<const std::unique_ptr<Sink>> sinks, const std::atomic<bool>& stop) {
    std::vector<SourceFeed> feeds;
    feeds.reserve(sources_.size());
    for (const auto& source : sources_) {
        feeds.emplace_back(source, feeds.size(), pipeline_->context().resources, feed_);
    }
    run_pipeline(*pipeline_, feeds, sinks, stop);
}

std::pair<int, std::string> describe_current_exception() {
    try {
        throw;
    } catch (const InputError& error) {
        return {2, error.what()};
    } catch (const std::bad_alloc&) {
        return {1, "out of memory"};
    } catch (const fs::filesystem_error& error) {
        return {1, formatted("{}: {}", error.path1().string(), error.code().message())};
    } catch (const std::exception& error) {
        return {1, error.what()};
    }
}

} // namespace kernhost
