#include "app/bundle/overlay.hpp"

#include "core/error.hpp"
#include "core/hash.hpp"
#include "core/log.hpp"
#include "run/reload/file_watcher.hpp"

#include <unistd.h>

#include <algorithm>

namespace kernhost {
namespace {

/// Less than a failed version waits for the rest of its change before it is refused.
constexpr std::chrono::milliseconds new_names_interval{100};

std::vector<fs::path> names_in(const fs::path& folder) {
    std::vector<fs::path> names;
    std::error_code absent;
    for (fs::directory_iterator entry(folder, absent); entry != fs::directory_iterator();
         entry.increment(absent)) {
        names.push_back(entry->path().filename());
    }
    std::ranges::sort(names);
    return names;
}

/// Editors, git and Kubernetes keep their own things under such names.
bool is_hidden(const fs::path& name) {
    return name.native().starts_with('.') || name == "__pycache__";
}

enum class Link : std::uint8_t { symbolic, hard };

/// The change is atomic, since the pipeline may be loading, and other runs may share the view.
void put_link(Link kind, const fs::path& target, const fs::path& place) {
    const auto partial = place.parent_path() / formatted(".link-{}", getpid());
    fs::remove(partial);
    std::error_code no_hard_links;
    if (kind == Link::symbolic) fs::create_symlink(target, partial);
    if (kind == Link::hard) fs::create_hard_link(target, partial, no_hard_links);
    if (no_hard_links) write_file_atomically(partial, read_file(target), Durability::power_cut);
    fs::rename(partial, place);
    fs::remove(partial); // It stays if another run has just made the same hard link.
}

void choose_file(const fs::path& bundled, const fs::path& replacement, const fs::path& place) {
    const auto status = fs::symlink_status(place);
    if (stamp_of(replacement).exists()) {
        if (!fs::is_symlink(status)) put_link(Link::symbolic, replacement, place);
    } else if (!fs::is_regular_file(status)) {
        // A symbolic link will not do here: it would lead `Path(__file__).resolve()` out of the
        // view.
        put_link(Link::hard, bundled, place);
    }
}

} // namespace

Overlay::Overlay(const AppLayout& app, const fs::path& folder)
    : bundled_(app.files()), folder_(fs::absolute(folder / "").lexically_normal()),
      view_(app.views() / content_hash(folder_.native()).substr(0, 12)) {
    for (const auto& entry : fs::recursive_directory_iterator(bundled_)) {
        if (entry.is_regular_file())
            bundled_files_.push_back(entry.path().lexically_relative(bundled_));
    }
    std::ranges::sort(bundled_files_);
    try {
        merge({}, true);
    } catch (const fs::filesystem_error& error) {
        throw InputError("--overlay needs to write in {}: {}; set KERNHOST_CACHE to a folder that "
                         "you can write",
                         app.views().string(), error.code().message());
    }
}

std::vector<std::string> Overlay::replaced() const {
    std::vector<std::string> names;
    for (const auto& file : bundled_files_) {
        if (stamp_of(folder_ / file).exists()) names.push_back(file);
    }
    return names;
}

void Overlay::merge(const fs::path& relative, bool at_rest) const {
    const auto view = view_ / relative;
    if (at_rest) fs::create_directories(view);
    const auto bundled = names_in(bundled_ / relative);
    for (const auto& name : bundled) {
        const auto path = relative / name;
        if (name == "__pycache__") continue;
        if (fs::is_directory(bundled_ / path)) {
            merge(path, at_rest);
        } else if (at_rest) {
            choose_file(bundled_ / path, folder_ / path, view / name);
        }
    }
    const auto added = names_in(folder_ / relative);
    const auto present = names_in(view);
    const auto has = std::ranges::binary_search;
    for (const auto& name : added) {
        if (is_hidden(name) || has(bundled, name) || has(present, name)) continue;
        put_link(Link::symbolic, folder_ / relative / name, view / name);
    }
    for (const auto& name : present) {
        if (is_hidden(name) || has(bundled, name) || has(added, name)) continue;
        if (fs::is_symlink(view / name)) fs::remove(view / name);
    }
}

void Overlay::refresh(bool at_rest) {
    const std::scoped_lock lock(mutex_);
    try {
        merge({}, at_rest);
        last_failure_.clear();
    } catch (const std::exception& error) {
        if (std::exchange(last_failure_, error.what()) != error.what()) {
            log::error("the overlay's changes cannot be taken: {}", last_failure_);
        }
    }
}

void Overlay::watch() {
    watcher_ = std::jthread([this](const std::stop_token& stop) {
        FileWatcher watcher(environment_variable("KERNHOST_WATCH") != "poll");
        std::map<fs::path, FileStamp> stamps;
        for (const auto& file : bundled_files_) stamps[folder_ / file] = stamp_of(folder_ / file);
        watcher.watch(stamps);
        refresh(true);
        while (!stop.stop_requested()) refresh(watcher.wait(new_names_interval));
    });
}

} // namespace kernhost
