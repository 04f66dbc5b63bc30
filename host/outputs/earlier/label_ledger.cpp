#include "outputs/earlier/label_ledger.hpp"

#include "core/error.hpp"
#include "core/hash.hpp"
#include "core/json_text.hpp"
#include "outputs/earlier/record_files.hpp"
#include "outputs/numbered_names.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <unordered_set>

namespace kernhost {
namespace {

constexpr std::string_view header = "kernhost-labels 1";
constexpr std::string_view passed_over = "none -";

std::string key_of(const fs::path& file) { return json_string(file.filename().native()); }

/// The line feed comes first, so that a line that a full disk cut short does not spoil the next.
std::string line_for(std::string_view key, std::string_view entry) {
    return formatted("\n{} {}", entry, key);
}

} // namespace

LabelLedger::LabelLedger(fs::path folder)
    : folder_(std::move(folder)), path_(folder_ / ".kernhost-labels"),
      entries_(read_entries().first) {}

FileMark LabelLedger::read(const fs::path& file) const {
    std::error_code absent;
    const auto found = entries_.find(key_of(file));
    if (found == entries_.end() || found->second == passed_over ||
        !fs::is_regular_file(file, absent)) {
        return {.holding = holds_nothing(file) ? Holding::nothing : Holding::foreign};
    }
    const auto& entry = found->second;
    auto mark = mark_for_word(entry.substr(0, entry.find(' ')));
    if (mark.holding == Holding::file_results && !entry.ends_with(content_hash(read_file(file)))) {
        mark.holding = Holding::edited_results;
    }
    return mark;
}

bool LabelLedger::was_passed_over(const fs::path& file) const {
    const auto found = entries_.find(key_of(file));
    return found != entries_.end() && found->second == passed_over;
}

void LabelLedger::write(const fs::path& file, std::string bytes, const FileMark& mark) {
    // The line first, so that no kill leaves a file that is not listed.
    add(file, formatted("{} {}", word_for(mark), content_hash(bytes)));
    write_whole(file, bytes);
}

void LabelLedger::pass_over(const fs::path& file) { add(file, passed_over); }

std::pair<LabelLedger::Entries, std::size_t> LabelLedger::read_entries() const {
    Entries entries;
    std::size_t lines = 0;
    for_each_line(path_, [&](std::string_view line) {
        if (line.ends_with('\n')) line.remove_suffix(1);
        if (lines++ == 0 && line.starts_with("kernhost-labels ") && line != header) {
            throw InputError("{}: is from a later kernhost; use that one, or choose another folder",
                             path_.string());
        }
        if (const auto space = line.find(" \""); space != std::string_view::npos) {
            entries[std::string(line.substr(space + 1))] = line.substr(0, space);
        }
        return true;
    });
    return {std::move(entries), lines};
}

void LabelLedger::add(const fs::path& file, std::string_view entry) {
    if (!file_) open_to_add();
    write_all(file_.get(), line_for(key_of(file), entry), file.native());
}

/// Each run that adds to the list holds a shared lock on it. One that finds itself alone may first
/// put a shorter list in its place.
void LabelLedger::open_to_add() {
    for (bool may_shorten = true;; may_shorten = false) {
        FileDescriptor file(open(path_.c_str(), O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, 0666));
        if (!file) throw Error("{}: cannot be written: {}", path_.string(), system_message(errno));
        struct stat status{};
        const auto is_current = [&] {
            return fstat(file.get(), &status) != 0 || status.st_nlink > 0;
        };
        if (may_shorten && flock(file.get(), LOCK_EX | LOCK_NB) == 0 && is_current()) {
            drop_outdated_lines();
            continue;
        }
        while (flock(file.get(), LOCK_SH) != 0 && errno == EINTR) {
        }
        if (!is_current()) continue;
        if (status.st_size == 0) write_all(file.get(), std::string(header) + '\n', path_.native());
        file_ = std::move(file);
        return;
    }
}

void LabelLedger::drop_outdated_lines() const {
    auto [entries, lines] = read_entries();
    std::unordered_set<std::string> present;
    for (const auto& name : names_in(folder_)) present.insert(key_of(name));
    std::erase_if(entries, [&](const auto& entry) {
        return entry.second != passed_over && !present.contains(entry.first);
    });
    if (lines <= 2 * (entries.size() + 1)) return;
    std::string text(header);
    for (const auto& [key, entry] : entries) text += line_for(key, entry);
    write_file_atomically(path_, text, Durability::power_cut);
}

} // namespace kernhost
