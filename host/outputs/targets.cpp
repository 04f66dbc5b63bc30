#include "outputs/targets.hpp"

#include "core/error.hpp"
#include "outputs/datasets/coco_sink.hpp"
#include "outputs/datasets/yolo_sink.hpp"
#include "outputs/decoupled_sink.hpp"
#include "outputs/json_lines_sink.hpp"
#include "outputs/mqtt/mqtt_sink.hpp"
#include "outputs/picture_sink.hpp"
#include "outputs/rtsp_sink.hpp"
#include "outputs/video_sink.hpp"

#include <unistd.h>

#include <algorithm>
#include <set>

namespace kernhost {
namespace {

/// At the end of a live run, an output that does nothing for this long is given up.
constexpr double stall_seconds = 5;

void check_differs(const fs::path& target, const fs::path& input, std::string_view role) {
    std::error_code absent;
    // In a folder, the picture sink picks names that are free.
    if (!fs::equivalent(target, input, absent) || fs::is_directory(target, absent)) return;
    throw InputError("{}: is also {}, and would be overwritten; choose another output",
                     target.string(), role);
}

void check_not_an_input(const fs::path& target, const PipelineSpec& spec) {
    check_differs(target, spec.file, "the pipeline");
    for (const auto& source : spec.sources) check_differs(target, source.uri, "a source");
    for (const auto& model : spec.models) check_differs(target, model.file, "a model");
}

/// Found now, so that one bad output does not leave the others emptied.
void check_writable(const fs::path& target) {
    auto nearest = fs::absolute(target);
    std::error_code absent;
    bool is_target = true;
    for (; !fs::exists(nearest, absent) && nearest.has_relative_path(); is_target = false) {
        nearest = nearest.parent_path();
    }
    const bool blocked = !is_target && !fs::is_directory(nearest, absent);
    if (blocked || access(nearest.c_str(), W_OK) != 0) {
        throw InputError("{}: cannot be written: {}", target.string(),
                         system_message(blocked ? ENOTDIR : errno));
    }
}

std::unique_ptr<Sink> make_server_sink(const Target& target) {
    const auto scheme = target.scheme();
    if (scheme == "rtsp") {
        target.allow({"query", "wait"});
        return make_rtsp_sink(target);
    }
    if (scheme != "mqtt" && scheme != "mqtts") {
        const std::vector<std::string> known = {"mqtt", "mqtts", "rtsp"};
        throw InputError("{}: no output has the scheme '{}'{}", target.name(), scheme,
                         suggestion(scheme, known));
    }
    target.allow({"ca", "cert", "client_id", "key", "spool", "spool_size", "wait"});
    for (const std::string option : {"ca", "cert", "key"}) {
        if (scheme == "mqtt" && target.written(option)) {
            throw InputError("{}: '{}' is for TLS; write mqtts://", target.name(), option);
        }
    }
    return make_mqtt_sink(target);
}

/// As the option says, or else the name. Only "video" and "pictures" cannot be asked for.
std::string format_of(const Target& target) {
    if (auto format = target.choice("format", {"coco", "jsonl", "yolo"})) return *format;
    const fs::path path = target.location();
    const auto extension = lower_case(path.extension().string());
    std::error_code absent;
    if (extension == ".mp4") return "video";
    if (extension == ".jsonl" || extension == ".ndjson" || is_stream(path)) return "jsonl";
    if (extension.empty() || extension == ".jpg" || extension == ".jpeg" || extension == ".png" ||
        fs::is_directory(path, absent)) {
        return "pictures";
    }
    target.allow({"categories", "format", "keep", "rotate", "scores"});
    if (extension == ".json") {
        throw InputError("{}: add ?format=coco for COCO results, or name a .jsonl file for records",
                         target.name());
    }
    throw InputError("{}: an output is a .jsonl, .mp4, .jpg or .png file, a folder for pictures, "
                     "mqtt://, rtsp://, or - for records on standard output",
                     target.name());
}

std::unique_ptr<FileSink> make_file_sink(const Target& target, const std::string& format) {
    const fs::path path = target.location();
    if (is_stream(path) && (format == "coco" || format == "yolo" || target.written("rotate"))) {
        throw InputError("{}: is a stream, and these options need files", target.name());
    }
    if (format == "coco") {
        target.allow({"categories", "format"});
        return make_coco_sink(target);
    }
    if (format == "yolo") {
        target.allow({"format", "scores"});
        return make_yolo_sink(path, target.choice("scores", {"false", "true"}) == "true");
    }
    if (format == "pictures") {
        target.allow({"format"});
        return make_picture_sink(path);
    }
    target.allow({"format", "keep", "rotate"});
    const auto rotation = Rotation::of(target);
    return format == "video" ? make_video_sink(path, rotation)
                             : make_json_lines_sink(path, rotation);
}

struct Output {
    std::unique_ptr<Sink> sink;
    /// Equal for two targets that would write over each other.
    std::string place;
};

Output make_output(const Target& target, const PipelineSpec& spec) {
    if (!target.scheme().empty()) return {make_server_sink(target), target.name()};
    const fs::path path = target.location();
    if (target.location().find("${") != std::string::npos) {
        throw InputError("{}: secrets belong in a URL whose scheme is written out, as in "
                         "mqtt://${{BROKER}}",
                         target.name());
    }
    const auto format = format_of(target);
    // Labels may lie beside their pictures.
    const auto place = path == "-" ? path : resolved_path(path);
    Output output{make_file_sink(target, format), format == "yolo" ? place / "*.txt" : place};
    if (path != "-") {
        check_not_an_input(path, spec);
        check_writable(path);
    }
    return output;
}

} // namespace

Sinks make_sinks(const PipelineSpec& spec) {
    std::vector<Target> targets(spec.outputs.begin(), spec.outputs.end());
    // Servers start first, so that a missing secret is found before any file is emptied.
    std::ranges::stable_partition(targets,
                                  [](const Target& each) { return !each.scheme().empty(); });
    Sinks sinks;
    std::set<std::string> seen;
    for (const auto& target : targets) {
        auto [sink, place] = make_output(target, spec);
        if (!seen.insert(place).second) {
            throw InputError("{}: is named as an output twice", target.name());
        }
        const std::chrono::duration<double> patience(stall_seconds +
                                                     target.seconds("wait").value_or(0));
        auto& list = sink->wants_pictures() ? sinks.pictures : sinks.records;
        list.push_back(decoupled(std::move(sink), target.name(), patience));
    }
    return sinks;
}

std::vector<std::unique_ptr<FileSink>> make_file_sinks(const PipelineSpec& spec) {
    std::vector<std::unique_ptr<FileSink>> sinks;
    for (const auto& output : spec.outputs) {
        const Target target(output);
        if (target.scheme().empty()) sinks.push_back(make_file_sink(target, format_of(target)));
    }
    return sinks;
}

void check_outputs_spare(const fs::path& file, std::span<const std::string> outputs) {
    for (const auto& output : outputs) {
        check_differs(Target(output).location(), file, "a file that the pipeline reads");
    }
}

std::vector<std::string> output_names(const PipelineSpec& spec) {
    std::vector<std::string> names;
    names.reserve(spec.outputs.size());
    for (const auto& output : spec.outputs) names.push_back(Target(output).name());
    return names;
}

} // namespace kernhost
