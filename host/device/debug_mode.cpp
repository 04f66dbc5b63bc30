#include "device/debug_mode.hpp"

#include "core/error.hpp"
#include "core/files.hpp"

namespace kernhost {

bool debug_mode() {
    static const bool enabled = [] {
        const auto value = lower_case(environment_variable("KERNHOST_DEBUG").value_or("0"));
        if (value == "1" || value == "true") return true;
        if (value == "0" || value == "false") return false;
        throw InputError("KERNHOST_DEBUG is '{}'; set it to 1 or 0", value);
    }();
    return enabled;
}

} // namespace kernhost
