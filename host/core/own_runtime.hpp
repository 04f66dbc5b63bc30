#pragma once

#include "core/runtime_layout.hpp"

namespace kernhost {

/// The folder round libkernhost.so, going by where this code was loaded from. In any other
/// program, such as a test, that folder holds no runtime.
RuntimeLayout own_runtime();

} // namespace kernhost
