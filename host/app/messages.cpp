#include "app/messages.hpp"

#include "core/error.hpp"

#include <nlohmann/json.hpp>

// Messages travel as CBOR. Each type lists the fields that the other process needs.

namespace nlohmann {

template <class Value> struct adl_serializer<std::optional<Value>> {
    static void to_json(json& out, const std::optional<Value>& value) {
        if (value) out = *value;
    }
    static void from_json(const json& in, std::optional<Value>& value) {
        value = in.is_null() ? std::nullopt : std::optional(in.get<Value>());
    }
};

template <class... Kinds> struct adl_serializer<std::variant<Kinds...>> {
    static void to_json(json& out, const std::variant<Kinds...>& value) {
        out.push_back(value.index());
        std::visit([&](const auto& held) { out.push_back(held); }, value);
    }
    static void from_json(const json& in, std::variant<Kinds...>& value) {
        std::size_t index = in.at(0);
        ((index-- == 0 ? void(value = in.at(1).get<Kinds>()) : void()), ...);
    }
};

/// As its bytes, which need not be UTF-8.
template <> struct adl_serializer<std::filesystem::path> {
    static void to_json(json& out, const std::filesystem::path& path) { out = path.native(); }
    static void from_json(const json& in, std::filesystem::path& path) {
        path = in.get<std::string>();
    }
};

} // namespace nlohmann

namespace kernhost {

using Json = nlohmann::json;

// NOLINTBEGIN(misc-use-internal-linkage): the library finds these by argument-dependent lookup.
void to_json(Json& out, const Values& values) {
    out = {values.dtype.kind, values.dtype.size, Json::binary(values.bytes)};
}
void from_json(const Json& in, Values& values) {
    values = {{in.at(0).get<char>(), in.at(1).get<std::size_t>()}, in.at(2).get_binary()};
}
void to_json(Json& /*out*/, const Heartbeat& /*beat*/) {}
void from_json(const Json& /*in*/, Heartbeat& /*beat*/) {}
// NOLINTEND(misc-use-internal-linkage)

#define FIELDS NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE

FIELDS(SourceSpec, id, name, has_own_name, uri, origin)
FIELDS(Endpoints, sources, outputs, pictures)
FIELDS(SourcePlace, count, time, met_damage)
FIELDS(Cursor, index, time, place, timestamp)
FIELDS(SavedState, stage, bytes)
FIELDS(SourceStart, after, states, scripts, first_index, highest_track_id, resumed, frames_sent,
       overwrites)
FIELDS(Blame, files, reason)
FIELDS(Assignment, endpoints, piped, starts, refusal, history, blamed, fell_back, expects_numpy)
FIELDS(Order, kind, source)

FIELDS(Column, name, shape, values, lengths, names)
FIELDS(Detections, class_ids, scores, boxes, labels, columns)
FIELDS(Report, name, shape, values)
FIELDS(FrameError, stage, message, action)
FIELDS(Record, source, file, index, time, timestamp, dropped_before, follows_restart, width, height,
       detections, meta_json, reports, skipped, fell_back, error)
FIELDS(FrameResult, source, record, picture_file, place)
FIELDS(Checkpoint, source, after, states)
FIELDS(SourceSummary, id, name, frame_count, frame_rate, uri, live, resumed, frames_sent,
       overwrites)
FIELDS(Started, sources)
FIELDS(Trying, files)
FIELDS(StageFile, name, file, hash)
FIELDS(Running, cause, device, version, files, stages)
FIELDS(Refused, message, file, line, source_line)
FIELDS(SourceHealth, connected, reconnections, problem)
FIELDS(SourceFigures, health, dropped_frames)
FIELDS(StageTime, device_seconds, host_seconds)
FIELDS(Figures, sources, stage_times, stage_errors, lost_frames)
FIELDS(Fault, message, hang, on_frames)
FIELDS(PreviewPicture, source, jpeg)
FIELDS(Ended, status, message, interrupted)

namespace {

std::string encoded(const Json& message) {
    std::string bytes;
    Json::to_cbor(message, bytes);
    return bytes;
}

template <class Message> Message decoded(std::string_view bytes) {
    try {
        return Json::from_cbor(bytes).get<Message>();
    } catch (const Json::exception&) {
        throw Error("a message between the processes is damaged");
    }
}

} // namespace

std::string encode(const ToWorker& message) { return encoded(message); }

std::string encode(const ToSupervisor& message) { return encoded(message); }

ToWorker decode_for_worker(std::string_view bytes) { return decoded<ToWorker>(bytes); }

ToSupervisor decode_for_supervisor(std::string_view bytes) { return decoded<ToSupervisor>(bytes); }

} // namespace kernhost
