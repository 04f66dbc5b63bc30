#pragma once

#include "core/error.hpp"

namespace kernhost {

/// No NVRTC suits the GPU. The message says how to get one.
class MissingCompiler : public Error {
public:
    using Error::Error;
};

} // namespace kernhost
