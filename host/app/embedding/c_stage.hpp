#pragma once

#include "execution/batch.hpp"

#include <kernhost/kernhost.h>

namespace kernhost {

/// Gives one frame of the batch to an application's stage, ordered after the work on all that it
/// touches. Throws Error if the stage fails.
void run_c_stage(kh_stage_function function, void* user, Batch& batch, std::size_t frame);

} // namespace kernhost
