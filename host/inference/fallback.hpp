#pragma once

#include "inference/model.hpp"

#include <functional>

namespace kernhost {

using LoadModel = std::function<std::unique_ptr<Model>()>;
/// It is told why the engine refused the model.
using LoadReplacement = std::function<std::unique_ptr<Model>(std::string_view refusal)>;

/// A model of the built-in engine's until the engine refuses it, and the replacement from then on.
/// One with free sizes may be refused only when they become known.
std::unique_ptr<Model> load_with_fallback(const LoadModel& load,
                                          const LoadReplacement& load_replacement);

} // namespace kernhost
