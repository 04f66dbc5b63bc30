#pragma once

#include "outputs/earlier/file_marks.hpp"

#include <unordered_map>

namespace kernhost {

/// A hidden list of the label files that kernhost wrote in a folder, since they have no room for a
/// mark. Runs only add lines to it, so that several can share it.
class LabelLedger final : public FileMarks {
public:
    /// Changes nothing. Throws InputError for a list of a later version.
    explicit LabelLedger(fs::path folder);

    /// As the list was when this was made.
    [[nodiscard]] FileMark read(const fs::path& file) const override;
    [[nodiscard]] bool was_passed_over(const fs::path& file) const override;

    void write(const fs::path& file, std::string bytes, const FileMark& mark) override;
    /// Notes that a frame gets no file. Throws Error.
    void pass_over(const fs::path& file);

private:
    /// The rest of each file's last line, by its name as a JSON string.
    using Entries = std::unordered_map<std::string, std::string>;

    /// Also returns the number of lines.
    [[nodiscard]] std::pair<Entries, std::size_t> read_entries() const;
    void add(const fs::path& file, std::string_view entry);
    void open_to_add();
    void drop_outdated_lines() const;

    fs::path folder_;
    fs::path path_;
    Entries entries_;
    FileDescriptor file_;
};

} // namespace kernhost
