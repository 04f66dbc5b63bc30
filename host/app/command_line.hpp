#pragma once

#include <string>
#include <vector>

namespace kernhost {

/// Runs the command that `arguments` name after the program itself, and returns the exit status.
int run_command_line(std::vector<std::string> arguments);

} // namespace kernhost
