#include "run/run_events.hpp"

#include "core/error.hpp"

#include <algorithm>

namespace kernhost {

bool Blame::stands(const FileVersions& known) const {
    try {
        return std::ranges::all_of(files, [&](const auto& entry) {
            return read_file_version(entry.first, known).hash == entry.second;
        });
    } catch (const InputError&) {
        return false; // Loading will say what cannot be read.
    }
}

std::string Blame::explanation() const {
    return formatted("the files hold a version that faulted ({}). It is not tried again until it "
                     "changes, or with --debug",
                     reason);
}

} // namespace kernhost
