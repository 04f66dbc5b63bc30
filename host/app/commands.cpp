#include "app/commands.hpp"

#include "app/model_plans.hpp"
#include "compile/survey.hpp"
#include "core/error.hpp"
#include "core/log.hpp"
#include "device/open_device.hpp"
#include "inference/engine/target.hpp"
#include "inference/runtime_choice.hpp"

namespace kernhost {
namespace {

/// A refusal is an error only if no other runtime may take the model.
void check_models(const PipelineSpec& spec, const Context& context, const Compiler& compiler,
                  int architecture, bool engine_is_forced) {
    for (std::size_t number = 0; number < spec.models.size(); ++number) {
        const auto& model = spec.models[number];
        const auto name = model.file.filename().string();
        const auto [count, refusal] =
            plan_model(spec, number, compiler, {.architecture = architecture}, context.layout);
        if (count > 0) {
            log::info("{} compiles for the built-in engine on sm_{}", name, architecture);
        } else if (refusal.empty()) {
            log::info("{} has free sizes, so it is planned and compiled only when it runs", name);
        } else {
            const auto message = formatted("{}: {}", model.file.string(), refusal);
            if (engine_is_forced) throw InputError("{}", message);
            log::warning("{}. It needs ONNX Runtime's GPU build or TensorRT", message);
        }
    }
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
    const auto forced = forced_runtime();
    std::optional<int> target;
    if (!architecture.empty()) {
        target = engine::parse_architecture(architecture, "--arch ");
        options.host.device = "cpu";
        // The setting is for that GPU. Here the models are loaded only for the scripts' sake.
        unsetenv("KERNHOST_INFERENCE");
    }
    // Whoever runs a bundle may ask for the drawing, and has its sources on another machine.
    const bool for_bundle = survey_folder().has_value();
    options.previews = for_bundle;
    const JobPlan plan(std::move(options));
    RunControl control;
    const Job job(plan.options, {plan.endpoints, plan.piped, target}, control);
    if (for_bundle) return 0;
    auto& context = job.context();
    if (target && context.checked_target && (!forced || forced == InferenceRuntime::builtin)) {
        check_models(plan.spec, context, *context.checked_target, *target, forced.has_value());
    }
    for (const auto& source : plan.spec.sources) {
        try {
            open_source(source.uri, context.resources);
        } catch (const InputError& error) {
            // This is no error, since the pipeline may be meant for another machine or --source.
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
    arguments.insert(arguments.begin(), {"-P", "-m", "_kernhost_tools." + module});
    return python::run_python(settings, arguments);
}

} // namespace kernhost
