#pragma once

#include "core/immovable.hpp"

#include <string>
#include <vector>

namespace kernhost::payload {

/// A copy of the program's arguments. Making it overwrites the secrets in the original, which every
/// user of the machine can read in /proc/PID/cmdline.
class HiddenArguments : Immovable {
public:
    HiddenArguments(int count, char** originals);

    /// As `argv`.
    [[nodiscard]] char** values() { return pointers_.data(); }

private:
    std::vector<std::string> words_;
    std::vector<char*> pointers_;
};

/// Makes writes fail, with an error that can be reported, in two cases where they would do harm:
/// past `ulimit -f`, which would kill the process, and to a closed stdout, whose number the next
/// file to be opened would take. Call it before any file is opened.
void make_writes_safe();

} // namespace kernhost::payload
