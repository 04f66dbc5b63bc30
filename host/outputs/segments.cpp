#include "outputs/segments.hpp"

#include "core/error.hpp"
#include "core/hash.hpp"
#include "outputs/numbered_names.hpp"
#include "outputs/quantities.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <sstream>

namespace kernhost {
namespace {

constexpr std::string_view ledger_header = "kernhost-segments 1\n";
constexpr std::size_t max_head_bytes = 4096;

std::string head_of(const fs::path& file, std::size_t bytes) {
    const FileDescriptor opened(open(file.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
    std::string head(std::min(bytes, max_head_bytes), '\0');
    head.resize(std::max<ssize_t>(0, read(opened.get(), head.data(), head.size())));
    return head;
}

} // namespace

Rotation Rotation::of(const Target& target) {
    Rotation rotation{.keep = target.count("keep")};
    if (const auto limits = target.written("rotate")) {
        for (const auto& limit : split(*limits, ',')) {
            const auto bytes = parse_bytes(limit);
            const auto seconds = parse_seconds(limit);
            if (bytes.value_or(0) == 0 && seconds.value_or(0) == 0) {
                target.refuse("rotate", "a size such as 100MB, a time such as 30s, 10min or 1h, or "
                                        "both with a comma");
            }
            if (bytes) rotation.bytes = bytes;
            if (seconds) rotation.seconds = seconds;
        }
    }
    if (rotation.keep && !rotation.is_on()) {
        throw InputError("{}: 'keep' needs 'rotate', as in ?rotate=100MB&keep=10", target.name());
    }
    return rotation;
}

bool Rotation::is_due(std::uint64_t size, double span) const {
    constexpr double rounding = 1e-6; // Frame times are quotients, so 0.3 - 0.1 falls short of 0.2.
    return (bytes && size > *bytes) || (seconds && span + rounding >= *seconds);
}

Segments::Segments(fs::path file, std::optional<std::uint64_t> keep, InputFiles inputs)
    : file_(std::move(file)), keep_(keep), inputs_(std::move(inputs)) {
    for (const auto& name : names_in(file_.parent_path())) {
        if (const auto number = number_of(name)) found_.insert(*number);
    }
    if (!found_.empty()) number_ = *found_.rbegin();
    if (keep_) read_ledger();
}

Segments::Earlier
Segments::earlier(const Intent& intent,
                  const std::function<Holding(const fs::path&)>& holding_of) const {
    Earlier earlier;
    for (const auto number : found_) {
        auto path = path_of(number);
        if (inputs_.contains(path) || is_stream(path)) continue;
        const auto holding = holding_of(path);
        const bool stays_edited =
            holding == Holding::edited_results && !intent.resumed && !intent.overwrites;
        if (holding == Holding::foreign || stays_edited) continue;
        auto& list = goes_on_from(path, holding, intent) ? earlier.kept : earlier.replaced;
        list.push_back(std::move(path));
    }
    return earlier;
}

void Segments::remove(std::span<const fs::path> segments) {
    if (segments.empty()) return;
    for (const auto& segment : segments) {
        remove_result(segment);
        found_.erase(*number_of(segment));
    }
    if (found_.empty()) number_ = 0;
    const auto is_gone = [&](const Entry& entry) { return !found_.contains(entry.number); };
    if (std::erase_if(written_, is_gone) > 0) write_ledger();
}

void Segments::reopen(const fs::path& segment) {
    number_ = *number_of(segment);
    note_write();
    if (written_.empty() || written_.back().number != number_) return;
    written_.back().size = 0;
    write_ledger();
}

fs::path Segments::begin() {
    for (;;) {
        auto path = path_of(++number_);
        if (FileDescriptor(open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666))) {
            return path;
        }
        if (errno != EEXIST) {
            --number_;
            throw Error("{}: cannot be written: {}", path.string(), system_message(errno));
        }
    }
}

void Segments::note_write() {
    if (!keep_ || (!written_.empty() && written_.back().number == number_)) return;
    const auto head = head_of(path_of(number_), max_head_bytes);
    if (head.empty()) return;
    written_.push_back(
        {.number = number_, .head_bytes = head.size(), .head_hash = content_hash(head)});
    for (; written_.size() > *keep_; written_.pop_front()) {
        if (is_ours(written_.front())) unlink(path_of(written_.front().number).c_str());
    }
    write_ledger();
}

void Segments::end() {
    std::error_code gone;
    const auto size = fs::file_size(path_of(number_), gone);
    if (size == 0) fs::remove(path_of(number_), gone);
    if (gone || written_.empty() || written_.back().number != number_) return;
    written_.back().size = size;
    write_ledger();
}

fs::path Segments::path_of(std::uint64_t number) const {
    return file_.parent_path() / NumberedNames(file_).name(number);
}

std::optional<std::uint64_t> Segments::number_of(const fs::path& segment) const {
    return NumberedNames(file_).number_of(segment.filename());
}

fs::path Segments::ledger_path() const {
    return file_.parent_path() / formatted(".{}.segments", file_.filename().string());
}

bool Segments::is_ours(const Entry& entry) const {
    const auto path = path_of(entry.number);
    std::error_code gone;
    return (entry.size == 0 || fs::file_size(path, gone) == entry.size) &&
           content_hash(head_of(path, entry.head_bytes)) == entry.head_hash &&
           !inputs_.contains(path);
}

void Segments::read_ledger() {
    std::error_code absent;
    if (!fs::exists(ledger_path(), absent)) return;
    const auto text = read_file(ledger_path());
    if (text.empty()) return; // As a power cut can leave it.
    if (!text.starts_with(ledger_header)) {
        throw InputError("{}: is not a list of segments that this kernhost can read; remove it",
                         ledger_path().string());
    }
    std::istringstream lines(text.substr(ledger_header.size()));
    for (Entry entry; lines >> entry.number >> entry.size >> entry.head_bytes >> entry.head_hash;) {
        if (entry.number <= number_ && fs::exists(path_of(entry.number), absent)) {
            written_.push_back(entry);
        }
    }
}

void Segments::write_ledger() const {
    std::string text(ledger_header);
    for (const auto& [number, size, head_bytes, head_hash] : written_) {
        text += formatted("{} {} {} {}\n", number, size, head_bytes, head_hash);
    }
    write_file_atomically(ledger_path(), text);
}

} // namespace kernhost
