#pragma once

#include "outputs/earlier/holding.hpp"

namespace kernhost {

/// What is known of a file that holds one frame's result.
struct FileMark {
    Holding holding = Holding::nothing;
    /// Its name has a "-2" or the like that its picture's lacks.
    bool is_repeat = false;
    /// The frame, where the name does not tell.
    SourceId source{};
    std::int64_t index = 0;
};

/// "files", "repeat" or "live", as marks are stored.
std::string_view word_for(const FileMark& mark);
FileMark mark_for_word(std::string_view word);

/// Writes one kind of file so that it can be told from other people's, and from one that was
/// edited.
class FileMarks : Immovable {
public:
    virtual ~FileMarks() = default;

    [[nodiscard]] virtual FileMark read(const fs::path& file) const = 0;
    /// The file appears whole or not at all. Throws Error.
    virtual void write(const fs::path& file, std::string bytes, const FileMark& mark) = 0;
    /// Whether its frame was dealt with, and got no file.
    [[nodiscard]] virtual bool was_passed_over(const fs::path& /*file*/) const { return false; }
};

/// As write_file_atomically, but what a kill leaves is taken up when the file is written again.
void write_whole(const fs::path& file, std::string_view bytes);

} // namespace kernhost
