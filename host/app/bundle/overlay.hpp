#pragma once

#include "core/app_layout.hpp"
#include "core/immovable.hpp"

#include <mutex>
#include <thread>

namespace kernhost {

/// A folder laid over an app's files. The pipeline runs from a view that has the app's files, and
/// links to the overlay's in their place. So any library that opens a file by name gets the right
/// one, and reloading and rollback see only files that change.
class Overlay : Immovable {
public:
    /// Brings the view up to date. Throws InputError.
    Overlay(const AppLayout& app, const fs::path& folder);

    [[nodiscard]] const fs::path& view() const { return view_; }
    /// Those of the app's files that the overlay has too.
    [[nodiscard]] std::vector<std::string> replaced() const;

    /// From any thread. A failure is only logged.
    void refresh() { refresh(true); }
    /// From now on, refreshes as files come and go.
    void watch();

private:
    /// Until the overlay is `at_rest`, a replacement may be half written, and only new names join.
    void refresh(bool at_rest);
    void merge(const fs::path& relative, bool at_rest) const;

    fs::path bundled_;
    fs::path folder_;
    fs::path view_;
    /// Relative to each of the three.
    std::vector<fs::path> bundled_files_;
    std::mutex mutex_;
    std::string last_failure_;
    std::jthread watcher_;
};

} // namespace kernhost
