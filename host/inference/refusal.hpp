#pragma once

#include <string>
#include <string_view>

namespace kernhost {

/// What `run`, `check` and `bundle` say after the name of a model that the engine refuses.
inline std::string engine_refusal(std::string_view reason) {
    return "the built-in engine cannot run this model: " + std::string(reason);
}

} // namespace kernhost
