#include "app/commands.hpp"

#include "compile/survey.hpp"
#include "core/error.hpp"
#include "core/log.hpp"
#include "core/whole_number.hpp"
#include "device/open_device.hpp"

namespace kernhost {
namespace {

int parse_architecture(std::string_view text) {
    const auto digits = text.starts_with("sm_") ? text.substr(3) : text;
    const int architecture = parse_whole_number<std::uint16_t>(digits).value_or(0);
    if (architecture < 30 || architecture > 999) {
        throw InputError("--arch {}: name a GPU architecture, as in sm_87", text);
    }
    return architecture;
}

} // namespace

void export_settings(const python::Settings& settings) {
    const std::vector<std::string> sites(settings.sites.begin(), settings.sites.end());
    if (!sites.empty()) setenv("KERNHOST_SITE", joined(sites, ":").c_str(), 1);
    if (settings.device != "auto" || environment_variable("KERNHOST_DEVICE")) {
        setenv("KERNHOST_DEVICE", settings.device.c_str(), 1);
    }
}

int check_pipeline(JobOptions options, std::string_view architecture) {
    std::optional<int> target;
    if (!architecture.empty()) {
        target = parse_architecture(architecture);
        options.host.device = "cpu";
    }
    // Whoever runs a bundle may ask for the drawing, and has its sources on another machine.
    const bool for_bundle = survey_folder().has_value();
    options.previews = for_bundle;
    const JobPlan plan(std::move(options));
    RunControl control;
    const Job job(plan.options, {plan.endpoints, plan.piped, target}, control);
    if (for_bundle) return 0;
    auto& context = job.context();
    for (const auto& source : plan.spec.sources) {
        try {
            open_source(source.uri, context.resources);
        } catch (const InputError& error) {
            // Not an error: the pipeline may be meant for another machine, or for --source.
            log::warning("{}: {}", source.origin, std::string_view(error.what()));
        }
    }
    log::info("{} is valid, and compiles for {}", plan.options.pipeline,
              target ? formatted("sm_{}", *target) : device_label(context.device().info()));
    return 0;
}

int write_starter(const fs::path& folder, const RuntimeLayout& layout) {
    std::vector<fs::path> names;
    for (const auto& entry : fs::directory_iterator(layout.templates())) {
        if (entry.is_regular_file()) names.push_back(entry.path().filename());
    }
    std::error_code failure;
    for (const auto& name : names) {
        if (fs::exists(fs::symlink_status(folder / name, failure))) {
            throw InputError("{} exists already; nothing was written", (folder / name).string());
        }
    }
    fs::create_directories(folder, failure);
    if (failure) throw InputError("{}: cannot be made: {}", folder.string(), failure.message());
    for (const auto& name : names) {
        write_file_atomically(folder / name, read_file(layout.templates() / name));
    }
    log::info("wrote a pipeline, a stage and its test. Next:\n"
              "    cd {}\n"
              "    kernhost run pipeline.yaml\n"
              "    kernhost python -m pytest",
              folder.string());
    return 0;
}

int run_module(const std::string& module, std::vector<std::string> arguments,
               const python::Settings& settings) {
    // -P: a numpy.py or json.py in the current folder must not take the place of ours.
    arguments.insert(arguments.begin(), {"-P", "-m", "kernhost." + module});
    return python::run_python(settings, arguments);
}

} // namespace kernhost
