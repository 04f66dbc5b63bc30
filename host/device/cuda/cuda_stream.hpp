#pragma once

#include "device/cuda/context.hpp"

namespace kernhost::cuda {

std::unique_ptr<Event> make_cuda_event(SharedContext context, bool timed);
std::shared_ptr<Stream> make_cuda_stream(const SharedContext& context, bool blocking);
/// A view of another library's stream.
std::shared_ptr<Stream> borrow_cuda_stream(const SharedContext& context, std::uintptr_t handle);

} // namespace kernhost::cuda
