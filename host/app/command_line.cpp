#include "app/command_line.hpp"

#include "app/commands.hpp"
#include "app/supervisor/supervisor.hpp"
#include "app/supervisor/worker_process.hpp"
#include "core/error.hpp"
#include "core/log.hpp"

#include <CLI/CLI.hpp>

namespace kernhost {
namespace {

/// Removes and returns what is Python's own: all that follows `python` and our global options.
std::vector<std::string> take_python_arguments(std::vector<std::string>& arguments) {
    const auto skip_global_options = [&](std::size_t at) {
        while (at < arguments.size()) {
            const auto& word = arguments[at];
            if (word == "--device" || word == "--site") {
                at += 2;
            } else if (word.starts_with("--device=") || word.starts_with("--site=") ||
                       word == "--verbose" || word == "--quiet" || word == "--debug") {
                at += 1;
            } else {
                break;
            }
        }
        return std::min(at, arguments.size());
    };
    const auto command = skip_global_options(0);
    if (command == arguments.size() || arguments[command] != "python") return {};
    const auto first = arguments.begin() + static_cast<long>(skip_global_options(command + 1));
    std::vector<std::string> taken(first, arguments.end());
    arguments.erase(first, arguments.end());
    return taken;
}

CLI::Option* add_list(CLI::App& command, const std::string& name, std::vector<std::string>& values,
                      const std::string& form, const std::string& help) {
    return command.add_option(name, values, help)->type_name(form)->allow_extra_args(false);
}

void add_pipeline_options(CLI::App& command, JobOptions& options, const std::string& help) {
    command.add_option("PIPELINE", options.pipeline, help)->required()->type_name("");
    add_list(command, "--model", options.overrides.models, "[NAME=]FILE",
             "An ONNX model to use instead of the pipeline's");
    add_list(command, "--set", options.overrides.settings, "STAGE.PARAM=VALUE",
             "A param of a stage, such as detect.conf=0.5");
}

void add_run_options(CLI::App& run, JobOptions& options, SupervisorOptions& supervisor) {
    add_pipeline_options(run, options,
                         "A YAML file, one stage script, or a shipped pipeline such as 'detect'");
    add_list(run, "--source", options.overrides.sources, "URI",
             "A video, a picture, a folder, a glob, a camera or scene:");
    add_list(run, "--out", options.overrides.outputs, "TARGET",
             "A .jsonl or .mp4 file, a folder for pictures, mqtt://, rtsp://, or - for stdout");
    run.add_option("--max-frames", options.feed.max_frames, "Stop each source after N frames")
        ->type_name("N");
    run.add_flag("--realtime", options.feed.realtime, "Read files at their own frame rate");
    run.add_flag("--loop", options.feed.loop, "Start each source again when it ends");
    run.add_flag("--no-replay{false}", options.replay,
                 "Call static stages for every frame, to debug them");
    run.add_flag("--no-watch{false}", supervisor.worker.watch,
                 "Reload on SIGHUP only, not when files change");
    run.add_option("--hang-timeout", supervisor.worker.hang_timeout,
                   "Restart after a frame takes this long; 0 for never")
        ->type_name("SECONDS");
    run.add_option("--http", supervisor.http, "Serve the live page, /metrics and /healthz")
        ->type_name("[ADDR:]PORT");
    run.add_option("--http-token-file", supervisor.token_file,
                   "Holds the token that viewers must give")
        ->type_name("FILE");
}

/// CLI11 would say only that the word was not expected.
void refuse_extras(const CLI::App& app) {
    const auto extras = app.remaining(true);
    if (extras.empty()) return;
    const auto& word = extras.front();
    const auto chosen = app.get_subcommands();
    std::vector<std::string> known;
    if (word.starts_with('-')) {
        for (const auto* owner : {&app, chosen.empty() ? &app : chosen.front()}) {
            for (const auto* option : owner->get_options()) known.push_back(option->get_name());
        }
        throw InputError("there is no option {}{}", word, suggestion(word, known));
    }
    if (!chosen.empty()) {
        throw InputError("'{}' was not expected; each option takes one value, and may be repeated",
                         word);
    }
    for (const auto* command : app.get_subcommands({})) known.push_back(command->get_name());
    throw InputError("there is no command '{}'{}", word, suggestion(word, known));
}

int dispatch(std::vector<std::string> arguments) {
    SupervisorOptions supervisor{.arguments = arguments};
    if (!arguments.empty()) arguments.erase(arguments.begin());
    JobOptions options;
    std::optional<int> worker_socket;
    bool debug = false;
    std::string architecture;
    std::string folder;
    bool verbose = false;
    bool quiet = false;
    bool json = false;

    CLI::App app("Runs YOLO and your own CUDA kernels on video, from Python scripts.", "kernhost");
    app.fallthrough()->allow_extras()->require_subcommand(0, 1);
    app.set_version_flag("--version", "kernhost " KERNHOST_VERSION);
    app.add_option("--device", options.host.device, "auto, cuda, cuda:N or cpu")->type_name("NAME");
    add_list(app, "--site", options.host.sites, "DIR", "An outside folder of Python packages");
    app.add_flag("--verbose", verbose, "Log details");
    app.add_flag("--quiet", quiet, "Log only warnings and errors");
    app.add_flag("--debug", debug, "Wait for each launch, and name the kernel that faults");
    app.add_option(std::string(worker_option), worker_socket)->group("");

    auto* run = app.add_subcommand("run", "Run a pipeline");
    add_run_options(*run, options, supervisor);
    const auto* python = app.add_subcommand("python", "Run the Python inside, as `python` does");
    auto* check = app.add_subcommand("check", "Validate and compile a pipeline or a script");
    add_pipeline_options(*check, options, "A YAML file, a shipped pipeline or a script");
    check->add_option("--arch", architecture, "Compile for this GPU, which need not be present")
        ->type_name("sm_XY");
    auto* init = app.add_subcommand("init", "Write a pipeline, a stage and a test to start from");
    init->add_option("DIR", folder, "The folder to write them in")->required()->type_name("");
    auto* devices = app.add_subcommand("devices", "List the devices and their properties");
    auto* doctor = app.add_subcommand("doctor", "Check this machine, and say what to put right");
    for (auto* report : {devices, doctor}) report->add_flag("--json", json, "Print JSON");

    const auto python_arguments = take_python_arguments(arguments);
    try {
        std::ranges::reverse(arguments);
        app.parse(arguments);
    } catch (const CLI::ParseError& error) {
        if (error.get_exit_code() == 0) return app.exit(error);
        throw InputError("{}; see kernhost --help", std::string_view(error.what()));
    }
    refuse_extras(app);
    if (options.feed.max_frames.value_or(1) < 1) throw InputError("--max-frames must be 1 or more");
    if (!(supervisor.worker.hang_timeout.value_or(0) >= 0))
        throw InputError("--hang-timeout must be 0 or more");
    if (run->count("--http") > 0 && supervisor.http.empty())
        throw InputError("--http takes PORT or ADDR:PORT");
    if (debug) setenv("KERNHOST_DEBUG", "1", 1);
    if (verbose || quiet) log::set_level(verbose ? log::Level::debug : log::Level::warning);

    const auto settings = resolve_settings(options.host);
    export_settings(settings);
    options.host = {};
    options.previews = !supervisor.http.empty();
    if (worker_socket) work(options, supervisor.worker, *worker_socket);
    if (run->parsed()) return supervise(JobPlan(options), supervisor);
    if (python->parsed()) return python::run_python(settings, python_arguments);
    if (check->parsed()) return check_pipeline(options, architecture);
    if (init->parsed()) return write_starter(folder, settings.layout);
    if (devices->parsed()) return print_report("kernhost._devices", json, settings);
    if (doctor->parsed()) return print_report("kernhost._doctor", json, settings);
    std::cerr << app.help();
    return 2;
}

} // namespace

int run_command_line(std::vector<std::string> arguments) {
    try {
        return dispatch(std::move(arguments));
    } catch (const std::exception&) {
        const auto [status, message] = describe_current_exception();
        log::error("{}", message);
        return status;
    }
}

} // namespace kernhost
