#pragma once

#include "outputs/earlier/holding.hpp"
#include "outputs/output_files.hpp"
#include "outputs/target.hpp"

#include <deque>
#include <functional>

namespace kernhost {

/// When an output moves on to a new file, and how many it keeps.
struct Rotation {
    std::optional<std::uint64_t> bytes;
    std::optional<double> seconds;
    std::optional<std::uint64_t> keep;

    /// From the options `rotate` and `keep`. Throws InputError.
    static Rotation of(const Target& target);

    [[nodiscard]] bool is_on() const { return bytes || seconds; }
    /// Whether a file that would grow to this size, and reach this far in time, must end first.
    [[nodiscard]] bool is_due(std::uint64_t size, double span) const;
};

/// The numbered files of one output: "out-000001.mp4" and on, for "out.mp4". To delete old ones
/// and nothing else, it lists those that it wrote in a ledger beside them, which later runs take
/// up.
class Segments {
public:
    /// Changes nothing on disk. None of `inputs` is ever deleted.
    Segments(fs::path file, std::optional<std::uint64_t> keep, InputFiles inputs = {});

    /// What an earlier run left, oldest first. Files that are not kernhost's are in neither list,
    /// since no segment takes their names.
    struct Earlier {
        std::vector<fs::path> kept;
        std::vector<fs::path> replaced;
    };
    /// Throws InputError if the run must not have the output.
    [[nodiscard]] Earlier earlier(const Intent& intent,
                                  const std::function<Holding(const fs::path&)>& holding_of) const;
    /// If no file is left, numbers start from 1 again. Throws InputError.
    void remove(std::span<const fs::path> segments);
    /// Makes one of the earlier files the open one.
    void reopen(const fs::path& segment);

    /// The one with the highest number, which need not exist.
    [[nodiscard]] fs::path newest() const { return path_of(number_); }

    /// Makes an empty file, numbered after all that are there. Throws Error.
    fs::path begin();
    /// Call after each write. Once the file has a beginning to know it by, old ones are deleted.
    void note_write();
    /// Call when the file is closed. One that stayed empty is removed.
    void end();

private:
    struct Entry {
        std::uint64_t number = 0;
        /// 0 while it is open, and so after a crash.
        std::uint64_t size = 0;
        std::uint64_t head_bytes = 0;
        std::string head_hash;
    };

    [[nodiscard]] fs::path path_of(std::uint64_t number) const;
    [[nodiscard]] std::optional<std::uint64_t> number_of(const fs::path& segment) const;
    [[nodiscard]] fs::path ledger_path() const;
    [[nodiscard]] bool is_ours(const Entry& entry) const;
    void read_ledger();
    void write_ledger() const;

    fs::path file_;
    std::optional<std::uint64_t> keep_;
    InputFiles inputs_;
    /// Those that were there at first, less the ones removed.
    std::set<std::uint64_t> found_;
    std::uint64_t number_ = 0;
    std::deque<Entry> written_;
};

} // namespace kernhost
