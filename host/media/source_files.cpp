#include "media/source_files.hpp"

#include "core/text.hpp"

#include <algorithm>

namespace kernhost {
namespace {

std::vector<fs::path> folder_entries(const fs::path& folder) {
    std::vector<fs::path> entries;
    std::error_code error;
    for (fs::directory_iterator entry(folder, error); entry != fs::directory_iterator();
         entry.increment(error)) {
        // Hidden files include the "._name.jpg" companions that macOS leaves behind.
        if (!entry->path().filename().native().starts_with('.')) entries.push_back(entry->path());
    }
    std::ranges::sort(entries, natural_less, &fs::path::native);
    return entries;
}

} // namespace

bool has_picture_extension(const fs::path& file) {
    const auto extension = lower_case(file.extension().native());
    return extension == ".jpg" || extension == ".jpeg" || extension == ".png" ||
           extension == ".bmp" || extension == ".webp" || extension == ".jfif";
}

std::vector<fs::path> pictures_of_other_kinds(const fs::path& folder) {
    constexpr std::array<std::string_view, 7> unread{".avif", ".gif", ".heic", ".heif",
                                                     ".jxl",  ".tif", ".tiff"};
    auto files = folder_entries(folder);
    std::erase_if(files, [&](const fs::path& file) {
        return std::ranges::count(unread, lower_case(file.extension().native())) == 0;
    });
    return files;
}

bool is_glob(const std::string& uri) {
    std::error_code ignored;
    return uri.find_first_of("*?[{") != std::string::npos && !fs::exists(uri, ignored);
}

std::vector<fs::path> source_files(const std::string& uri) {
    std::error_code ignored;
    std::vector<fs::path> files;
    if (fs::is_directory(uri, ignored)) {
        files = folder_entries(uri);
    } else if (is_glob(uri)) {
        files = glob_paths(uri);
    } else if (fs::exists(uri, ignored)) {
        return {uri};
    }
    // A broken link stays in the list, so that it is reported like any unreadable picture.
    std::erase_if(files, [&](const fs::path& file) {
        if (!has_picture_extension(file)) return true;
        const auto status = fs::status(file, ignored);
        return fs::exists(status) && !fs::is_regular_file(status);
    });
    return files;
}

} // namespace kernhost
