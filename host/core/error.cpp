#include "core/error.hpp"

#include <cerrno>
#include <system_error>

namespace kernhost {

std::string system_message(int code) {
    const auto message = std::generic_category().message(code);
    return code == EFBIG ? message + " (see `ulimit -f`)" : message;
}

} // namespace kernhost
