#include "outputs/earlier/record_files.hpp"

#include "core/json_text.hpp"
#include "media/sources/source_files.hpp"
#include "outputs/earlier/seal.hpp"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <charconv>
#include <cstring>
#include <fstream>
#include <unordered_map>

namespace kernhost {
namespace {

constexpr auto none = std::string_view::npos;
constexpr std::string_view record_start = R"({"version":1,"source":")";

/// What follows the first `key`, or nothing. It is several times as fast as `find`.
std::string_view after(std::string_view text, std::string_view key) {
    const auto* found = memmem(text.data(), text.size(), key.data(), key.size());
    if (found == nullptr) return {};
    return text.substr(static_cast<const char*>(found) - text.data() + key.size());
}

/// Takes `key` and a number from the start of `text`.
template <class Number> bool take(std::string_view& text, std::string_view key, Number& number) {
    if (!text.starts_with(key)) return false;
    const auto [end, error] = std::from_chars(text.begin() + key.size(), text.end(), number);
    text = {end, text.end()};
    return error == std::errc();
}

struct RecordHead {
    /// With its quotes.
    std::string_view source;
    std::int64_t frame = 0;
    double time = 0;
    /// The rest of the line from the timestamp's first digit; empty unless the source was live.
    std::string_view timestamp;
};

std::optional<RecordHead> head_of(std::string_view line) {
    constexpr std::string_view timestamp_key = R"(,"timestamp":")";
    if (!line.starts_with(record_start) || !line.ends_with("}\n")) return std::nullopt;
    line.remove_prefix(record_start.size() - 1);
    const auto source_end = line.find(R"(,"frame":)");
    if (source_end == none) return std::nullopt;
    RecordHead head{.source = line.substr(0, source_end)};
    line.remove_prefix(source_end);
    if (!take(line, R"(,"frame":)", head.frame) || !take(line, R"(,"time":)", head.time)) {
        return std::nullopt;
    }
    if (line.starts_with(timestamp_key)) head.timestamp = line.substr(timestamp_key.size());
    return head;
}

double seconds_since_1970(std::string_view text) {
    std::tm parts{};
    double seconds = 0;
    if (!take(text, "", parts.tm_year) || !take(text, "-", parts.tm_mon) ||
        !take(text, "-", parts.tm_mday) || !take(text, "T", parts.tm_hour) ||
        !take(text, ":", parts.tm_min) || !take(text, ":", seconds)) {
        return 0;
    }
    parts.tm_year -= 1900;
    parts.tm_mon -= 1;
    return static_cast<double>(timegm(&parts)) + seconds;
}

/// Whether the bytes could be the start of a record, or the zeros that a power cut can leave.
bool may_begin_record(std::string_view bytes) {
    bytes = bytes.substr(0, bytes.find_last_not_of('\0') + 1);
    return bytes.starts_with(record_start) || record_start.starts_with(bytes);
}

/// Whether the record's frame failed and ended the run, so that --resume must run it again.
bool stopped_the_run(std::string_view record) {
    if (after(record, R"("action":"stop")").empty()) return false;
    const auto fields = nlohmann::json::parse(record, nullptr, false);
    const nlohmann::json::json_pointer action("/error/action");
    return fields.contains(action) && fields.at(action) == "stop";
}

/// Finds which of the run's sources a record is from.
class SourceFinder {
public:
    explicit SourceFinder(std::span<const SourceSummary> sources) {
        for (const auto& source : sources) {
            by_name_[json_string(source.name)].push_back(source.id);
            if (!source.resumed) continue;
            // A picture from a source with no name goes by its own path.
            for (const auto& file : source_files(source.uri)) {
                by_name_[json_string(file.native())].push_back(source.id);
            }
        }
    }

    /// Of sources that share a name, it is the first that is due that frame.
    std::optional<SourceId> find(const RecordHead& head, const BySource<EarlierResults>& so_far) {
        name_ = head.source;
        const auto found = by_name_.find(name_);
        if (found == by_name_.end()) return std::nullopt;
        const auto& sources = found->second;
        const auto due = std::ranges::find(sources, head.frame, [&](SourceId source) {
            return so_far.at(source).frames_kept.value_or(0);
        });
        return due == sources.end() ? sources.front() : *due;
    }

private:
    std::unordered_map<std::string, std::vector<SourceId>> by_name_;
    std::string name_;
};

} // namespace

void for_each_line(const fs::path& file, const std::function<bool(std::string_view)>& use) {
    std::vector<char> buffer(64 << 10);
    std::ifstream stream;
    stream.rdbuf()->pubsetbuf(buffer.data(), std::ssize(buffer));
    stream.open(file, std::ios::binary);
    for (std::string line; std::getline(stream, line);) {
        if (!stream.eof()) line += '\n';
        if (!use(line)) return;
    }
}

std::int64_t highest_track_id_in(std::string_view line) {
    std::int64_t highest = 0;
    while (!(line = after(line, R"("track_id":)")).empty()) {
        if (std::int64_t id = 0; take(line, "", id)) highest = std::max(highest, id);
    }
    return highest;
}

Holding holding_of_records(const fs::path& file) {
    if (holds_nothing(file)) return Holding::nothing;
    // First, so that a large file with no line feed is not read into memory.
    std::string start(record_start.size(), '\0');
    if (std::ifstream(file).read(start.data(), std::ssize(start)).gcount() == 0 ||
        !may_begin_record(start)) {
        return Holding::foreign;
    }
    bool has_records = false;
    bool has_others = false;
    bool is_live = false;
    for_each_line(file, [&](std::string_view line) {
        if (const auto head = head_of(line)) {
            has_records = true;
            is_live = !head->timestamp.empty();
        } else if (line.ends_with('\n') || !may_begin_record(line)) {
            has_others = true;
        }
        return !is_live;
    });
    // A damaged line must not keep a camera from starting, and adding to the file destroys nothing.
    if (is_live) return Holding::live_results;
    if (has_others) return Holding::foreign;
    if (!has_records) return Holding::nothing;
    return has_broken_seal(file) ? Holding::edited_results : Holding::file_results;
}

void mend_last_line(const fs::path& file) {
    std::error_code failure;
    const auto size = fs::file_size(file, failure);
    if (failure) return;
    std::ifstream stream(file, std::ios::binary);
    std::string tail;
    for (std::uint64_t length = 4096; tail.size() < size && tail.find('\n') == none; length *= 4) {
        tail.resize(std::min(length, size));
        stream.seekg(-std::ssize(tail), std::ios::end).read(tail.data(), std::ssize(tail));
        if (!stream) return;
    }
    tail.erase(0, tail.rfind('\n') + 1);
    if (tail.empty()) return;
    if (may_begin_record(tail) && !nlohmann::json::accept(tail)) {
        fs::resize_file(file, size - tail.size(), failure);
    } else {
        std::ofstream(file, std::ios::app) << '\n';
    }
}

KeptRecords::KeptRecords(std::span<const fs::path> files, std::span<const SourceSummary> sources) {
    for (const auto& source : sources) by_source.try_emplace(source.id);
    SourceFinder finder(sources);
    // All from a frame that stopped the run is cut off, unless a live source's records follow.
    std::optional<KeptRecords> before_stop;
    for (std::size_t file = 0; file < files.size(); ++file) {
        for_each_line(files[file], [&](std::string_view line) {
            if (!line.ends_with('\n')) return false;
            const auto head = head_of(line);
            const bool is_live = head && !head->timestamp.empty();
            if (is_live) before_stop.reset();
            if (!is_live && !before_stop && stopped_the_run(line)) before_stop = *this;
            if (std::exchange(file_count, file + 1) != file + 1) {
                last_size = 0;
                first_times.clear();
            }
            last_size += line.size();
            const auto source = head ? finder.find(*head, by_source) : std::nullopt;
            if (!source) return true;
            first_times.try_emplace(*source, head->time);
            auto& results = by_source[*source];
            results.frames_kept = head->frame + 1;
            if (!is_live) return true;
            results.last_record = {.index = head->frame,
                                   .time = head->time,
                                   .timestamp = seconds_since_1970(head->timestamp)};
            results.highest_track_id =
                std::max(results.highest_track_id, highest_track_id_in(line));
            return true;
        });
    }
    if (before_stop) *this = *before_stop;
}

} // namespace kernhost
