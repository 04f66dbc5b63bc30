#pragma once

#include "device/cuda/context.hpp"

namespace kernhost::cuda {

std::unique_ptr<Event> make_cuda_event(SharedContext context);
/// A new stream, or with `borrowed` a view of another library's.
std::shared_ptr<Stream> make_cuda_stream(const SharedContext& context,
                                         std::optional<std::uintptr_t> borrowed = {});

} // namespace kernhost::cuda
