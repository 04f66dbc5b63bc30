#include "media/sources/source_files.hpp"

#include "core/text.hpp"

#include <algorithm>
#include <set>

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

std::vector<fs::path> pictures_of_other_kinds(const std::string& uri) {
    constexpr auto unread = std::to_array<std::string_view>(
        {".arw", ".avif", ".cr2", ".cr3", ".dng", ".gif", ".heic", ".heif", ".jp2", ".jxl", ".nef",
         ".pgm", ".ppm", ".tif", ".tiff"});
    auto files = is_glob(uri) ? glob_paths(uri) : folder_entries(uri);
    std::set<std::string> stems;
    for (const auto& file : files) {
        if (has_picture_extension(file)) stems.insert(file.parent_path() / file.stem());
    }
    std::erase_if(files, [&](const fs::path& file) {
        return std::ranges::count(unread, lower_case(file.extension().native())) == 0 ||
               stems.contains(file) || stems.contains(file.parent_path() / file.stem());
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
