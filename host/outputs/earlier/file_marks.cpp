#include "outputs/earlier/file_marks.hpp"

#include "core/error.hpp"
#include "core/hash.hpp"

#include <fcntl.h>
#include <unistd.h>

namespace kernhost {

std::string_view word_for(const FileMark& mark) {
    if (mark.holding == Holding::live_results) return "live";
    return mark.is_repeat ? "repeat" : "files";
}

FileMark mark_for_word(std::string_view word) {
    return {.holding = word == "live" ? Holding::live_results : Holding::file_results,
            .is_repeat = word == "repeat"};
}

void write_whole(const fs::path& file, std::string_view bytes) {
    const auto partial =
        file.parent_path() / (".partial-" + content_hash(file.filename().native()));
    const FileDescriptor opened(
        open(partial.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0666));
    try {
        if (opened) write_all(opened.get(), bytes, file.native());
        if (!opened || rename(partial.c_str(), file.c_str()) != 0) {
            throw Error("{}: cannot be written: {}", file.native(), system_message(errno));
        }
    } catch (const Error&) {
        unlink(partial.c_str());
        throw;
    }
}

} // namespace kernhost
