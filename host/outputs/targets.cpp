#include "outputs/targets.hpp"

#include "core/error.hpp"
#include "outputs/json_lines_sink.hpp"
#include "outputs/picture_sink.hpp"
#include "outputs/video_sink.hpp"

#include <unistd.h>

#include <set>

namespace kernhost {
namespace {

void check_not_an_input(const fs::path& target, const PipelineSpec& spec) {
    std::error_code absent;
    if (fs::is_directory(target, absent)) return; // The picture sink picks names that are free.
    const auto refuse = [&](const fs::path& input, std::string_view role) {
        if (!fs::equivalent(target, input, absent)) return;
        throw InputError("{}: is also {}, and would be overwritten; choose another output",
                         target.string(), role);
    };
    refuse(spec.file, "the pipeline");
    for (const auto& source : spec.sources) refuse(source.uri, "a source");
    for (const auto& model : spec.models) refuse(model.file, "a model");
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

std::unique_ptr<Sink> make_file_sink(const fs::path& target) {
    const auto extension = lower_case(target.extension().string());
    std::error_code absent;
    const bool is_stream = fs::is_character_file(target, absent) || fs::is_fifo(target, absent);
    if (extension == ".mp4") return make_video_sink(target);
    if (extension == ".jsonl" || extension == ".ndjson" || is_stream) {
        return make_json_lines_sink(target);
    }
    if (extension.empty() || extension == ".jpg" || extension == ".jpeg" || extension == ".png" ||
        fs::is_directory(target, absent)) {
        return make_picture_sink(target);
    }
    throw InputError("{}: an output is a .jsonl, .mp4, .jpg or .png file, a folder for pictures, "
                     "or - for records on standard output",
                     target.string());
}

} // namespace

Sinks make_sinks(const PipelineSpec& spec) {
    Sinks sinks;
    std::set<fs::path> seen;
    for (const auto& target : spec.outputs) {
        if (target.find("://") != std::string::npos) {
            throw InputError("{}: network outputs are not supported yet",
                             target.substr(0, target.find("://") + 3));
        }
        if (target.empty()) throw InputError("an output's name is empty");
        if (!seen.insert(fs::absolute(target).lexically_normal()).second) {
            throw InputError("{}: is named as an output twice", target);
        }
        if (target == "-") {
            sinks.records.push_back(make_json_lines_sink(target));
            continue;
        }
        check_not_an_input(target, spec);
        auto sink = make_file_sink(target);
        check_writable(target);
        (sink->wants_pictures() ? sinks.pictures : sinks.records).push_back(std::move(sink));
    }
    return sinks;
}

} // namespace kernhost
