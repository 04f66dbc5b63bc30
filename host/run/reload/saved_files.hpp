#pragma once

#include "spec/snapshot.hpp"

namespace kernhost {

/// Copies of the files of good versions, by their hashes, shared by all pipelines.
class SavedFiles {
public:
    /// `versions` is the folder of saved versions, which is made when first needed.
    explicit SavedFiles(fs::path versions) : versions_(std::move(versions)) {}

    /// Returns the copy, which has the file's name. Throws Error.
    [[nodiscard]] fs::path save(const fs::path& file, const FileVersion& version) const;
    /// A version's files, from their copies or their own places, sharing bytes with `known`.
    /// One that is in neither is left out, with a warning.
    [[nodiscard]] FileVersions restore(const Manifest& manifest, const FileVersions& known) const;
    /// Deletes the copies that are not in `hashes`, but for those that a run may just have saved.
    void keep_only(const std::set<std::string>& hashes) const;

    /// Makes the folder, for its owner alone: a pipeline file may hold a camera's password.
    void make_folder() const;

private:
    [[nodiscard]] fs::path place_of(const fs::path& file, const std::string& hash) const;

    fs::path versions_;
};

} // namespace kernhost
