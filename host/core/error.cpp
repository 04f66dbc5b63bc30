#include "core/error.hpp"

#include <system_error>

namespace kernhost {

std::string system_message(int code) { return std::generic_category().message(code); }

} // namespace kernhost
