#pragma once

#include <string>
#include <string_view>

namespace kernhost {

/// The end of a message about a YAML text that was refused: the first thing in it that looks right
/// to a person and is not, such as a no-break space. Empty if there is none.
std::string hidden_typo(std::string_view text);

} // namespace kernhost
