#include "app/messages.hpp"

#include "core/error.hpp"

#include <cstring>

// Both ends are the same program, so numbers travel as they lie in memory, and one function
// lists each type's fields for writing and for reading.

namespace kernhost {
namespace {

void fields(auto& io, SourceSpec& it) { io(it.name, it.has_own_name, it.uri, it.origin); }
void fields(auto& io, Endpoints& it) { io(it.sources, it.outputs, it.pictures); }
void fields(auto& io, SourcePlace& it) { io(it.count, it.time, it.met_damage); }
void fields(auto& io, Cursor& it) { io(it.index, it.time, it.place, it.timestamp); }
void fields(auto& io, SavedState& it) { io(it.stage, it.bytes); }
void fields(auto& io, Checkpoint& it) { io(it.source, it.after, it.states); }
void fields(auto& io, SourceStart& it) {
    io(it.after, it.states, it.scripts, it.first_index, it.highest_track_id, it.resumed,
       it.frames_sent, it.overwrites);
}
void fields(auto& io, Blame& it) { io(it.files, it.reason); }
void fields(auto& io, Assignment& it) {
    io(it.endpoints, it.piped, it.starts, it.history, it.blamed, it.fell_back, it.expects_numpy);
}
void fields(auto& io, Order& it) { io(it.kind, it.source); }
void fields(auto& io, FrameResult& it) {
    io(it.source, it.index, it.time, it.picture_file, it.record, it.detection_count, it.place,
       it.highest_track_id, it.fell_back, it.timestamp);
}
void fields(auto& io, SourceSummary& it) {
    io(it.name, it.frame_count, it.frame_rate, it.uri, it.live, it.resumed, it.frames_sent,
       it.overwrites);
}
void fields(auto& io, Started& it) { io(it.sources); }
void fields(auto& io, Trying& it) { io(it.files); }
void fields(auto& io, StageFile& it) { io(it.name, it.file, it.hash); }
void fields(auto& io, Running& it) { io(it.cause, it.device, it.version, it.files, it.stages); }
void fields(auto& io, Refused& it) { io(it.message, it.file, it.line, it.source_line); }
void fields(auto& io, SourceHealth& it) { io(it.connected, it.reconnections, it.problem); }
void fields(auto& io, StageTime& it) { io(it.device_seconds, it.host_seconds); }
void fields(auto& io, Figures& it) {
    io(it.health, it.dropped_frames, it.stage_times, it.stage_errors, it.lost_frames);
}
void fields(auto& io, Fault& it) { io(it.message, it.hang, it.on_frames); }
void fields(auto& io, PreviewPicture& it) { io(it.source, it.jpeg); }
void fields(auto& /*io*/, Heartbeat& /*it*/) {}
void fields(auto& io, Ended& it) { io(it.status, it.message, it.interrupted); }

class Writer {
public:
    void operator()(const auto&... values) { (put(values), ...); }

    std::string bytes;

private:
    template <class Value> void put(const Value& value) {
        if constexpr (std::is_scalar_v<Value>) {
            bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
        } else {
            fields(*this, const_cast<Value&>(value));
        }
    }
    void put(const std::string& text) {
        put(text.size());
        bytes += text;
    }
    void put(const fs::path& path) { put(path.native()); }
    template <class Value> void put(const std::optional<Value>& value) {
        put(value.has_value());
        if (value) put(*value);
    }
    template <class Value> void put(const std::vector<Value>& values) {
        put(values.size());
        for (const auto& value : values) put(value);
    }
    template <class Value> void put(const std::map<std::string, Value>& values) {
        put(values.size());
        for (const auto& [key, value] : values) (*this)(key, value);
    }
    template <class... Kinds> void put(const std::variant<Kinds...>& value) {
        put(value.index());
        std::visit([this](const auto& held) { this->put(held); }, value);
    }
};

class Reader {
public:
    explicit Reader(std::string_view bytes) : bytes_(bytes) {}

    void operator()(auto&... values) { (get(values), ...); }

    template <class Value> Value next() {
        Value value{};
        get(value);
        return value;
    }

private:
    std::string_view take(std::size_t count) {
        if (count > bytes_.size()) throw Error("a message between the processes is damaged");
        const auto taken = bytes_.substr(0, count);
        bytes_.remove_prefix(count);
        return taken;
    }

    template <class Value> void get(Value& value) {
        if constexpr (std::is_scalar_v<Value>) {
            const auto bytes = take(sizeof value);
            std::memcpy(&value, bytes.data(), bytes.size());
        } else {
            fields(*this, value);
        }
    }
    void get(std::string& text) { text = take(next<std::size_t>()); }
    void get(fs::path& path) { path = next<std::string>(); }
    template <class Value> void get(std::optional<Value>& value) {
        if (next<bool>()) get(value.emplace());
    }
    template <class Value> void get(std::vector<Value>& values) {
        for (auto left = next<std::size_t>(); left > 0; --left) get(values.emplace_back());
    }
    template <class Value> void get(std::map<std::string, Value>& values) {
        for (auto left = next<std::size_t>(); left > 0; --left) get(values[next<std::string>()]);
    }
    template <class... Kinds> void get(std::variant<Kinds...>& value) {
        auto index = next<std::size_t>();
        ((index-- == 0 ? get(value.template emplace<Kinds>()) : void()), ...);
    }

    std::string_view bytes_;
};

std::string encoded(const auto& message) {
    Writer writer;
    writer(message);
    return std::move(writer.bytes);
}

} // namespace

std::string encode(const ToWorker& message) { return encoded(message); }

std::string encode(const ToSupervisor& message) { return encoded(message); }

ToWorker decode_for_worker(std::string_view bytes) { return Reader(bytes).next<ToWorker>(); }

ToSupervisor decode_for_supervisor(std::string_view bytes) {
    return Reader(bytes).next<ToSupervisor>();
}

} // namespace kernhost
