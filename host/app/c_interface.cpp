#include "app/command_line.hpp"
#include "app/job.hpp"
#include "core/error.hpp"

#include <kernhost/kernhost.h>

#include <charconv>

using namespace kernhost;

struct kh_error { // NOLINT(readability-identifier-naming)
    int status = 0;
    std::string message;
};

struct kh_pipeline { // NOLINT(readability-identifier-naming)
    explicit kh_pipeline(JobOptions options)
        : plan(std::move(options)), job(plan.options, {plan.endpoints, plan.piped}, control) {}

    JobPlan plan;
    RunControl control;
    Job job;
    std::mutex running;
};

namespace {

class CallbackSink final : public Sink {
public:
    CallbackSink(kh_record_callback callback, void* user) : callback_(callback), user_(user) {}

    void start(std::span<const SourceSummary> /*sources*/) override {}
    void write(const FrameResult& result) override { callback_(user_, result.record.c_str()); }
    void finish() override {}

private:
    kh_record_callback callback_;
    void* user_;
};

std::int64_t frame_limit(std::string_view text) {
    std::int64_t limit = 0;
    if (std::from_chars(text.begin(), text.end(), limit).ptr != text.end() || limit < 1) {
        throw InputError("max-frames takes a whole number from 1 up, not '{}'", text);
    }
    return limit;
}

void apply(const kh_option& option, JobOptions& options) {
    if (option.name == nullptr || option.value == nullptr) {
        throw InputError("an option's name or value is NULL");
    }
    const std::map<std::string, std::vector<std::string>*> lists{
        {"source", &options.overrides.sources},
        {"model", &options.overrides.models},
        {"set", &options.overrides.settings},
        {"out", &options.overrides.outputs},
        {"site", &options.host.sites}};
    const std::string name = option.name;
    if (lists.contains(name)) {
        lists.at(name)->emplace_back(option.value);
    } else if (name == "device") {
        options.host.device = option.value;
    } else if (name == "max-frames") {
        options.feed.max_frames = frame_limit(option.value);
    } else {
        std::vector<std::string> known{"device", "max-frames"};
        for (const auto& [list_name, list] : lists) known.push_back(list_name);
        throw InputError("there is no option '{}'{}", name, suggestion(name, known));
    }
}

template <class Work> kh_error* as_error(const Work& work) {
    try {
        work();
        return nullptr;
    } catch (const std::exception&) {
        auto [status, message] = describe_current_exception();
        return new kh_error{status, std::move(message)};
    }
}

} // namespace

const char* kh_version() { return KERNHOST_VERSION; }

const char* kh_error_message(const kh_error* error) { return error->message.c_str(); }

int kh_error_status(const kh_error* error) { return error->status; }

void kh_error_free(kh_error* error) { delete error; }

kh_error* kh_pipeline_open(const char* pipeline, const kh_option* options, int option_count,
                           kh_pipeline** opened) {
    return as_error([&] {
        if (pipeline == nullptr || opened == nullptr) throw InputError("an argument is NULL");
        *opened = nullptr;
        JobOptions job{.pipeline = pipeline};
        for (int index = 0; index < option_count; ++index) apply(options[index], job);
        *opened = new kh_pipeline(std::move(job));
    });
}

kh_error* kh_pipeline_run(kh_pipeline* pipeline, kh_record_callback on_record, void* user) {
    return as_error([&] {
        if (pipeline == nullptr) throw InputError("the pipeline is NULL");
        const std::unique_lock lock(pipeline->running, std::try_to_lock);
        if (!lock) throw InputError("the pipeline is already running");
        pipeline->plan.require_sources();
        auto [records, sinks] = make_sinks(pipeline->plan.spec);
        std::ranges::move(records, std::back_inserter(sinks));
        if (on_record != nullptr) sinks.push_back(std::make_unique<CallbackSink>(on_record, user));
        pipeline->job.run(sinks);
        pipeline->control.stop = false;
    });
}

void kh_pipeline_stop(kh_pipeline* pipeline) { pipeline->control.stop = true; }

void kh_pipeline_free(kh_pipeline* pipeline) { delete pipeline; }

int kh_main(int argc, char** argv) { return run_command_line({argv, argv + argc}); }
