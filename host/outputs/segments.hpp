#pragma once

#include "media/output_files.hpp"
#include "outputs/target.hpp"

#include <deque>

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
    /// None of `inputs` is deleted. Throws InputError if the folder cannot be written.
    Segments(fs::path file, std::optional<std::uint64_t> keep, InputFiles inputs = {});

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
    [[nodiscard]] fs::path ledger_path() const;
    [[nodiscard]] bool is_ours(const Entry& entry) const;
    void read_ledger();
    void write_ledger() const;

    fs::path file_;
    std::optional<std::uint64_t> keep_;
    InputFiles inputs_;
    std::uint64_t number_ = 0;
    std::deque<Entry> written_;
};

} // namespace kernhost
