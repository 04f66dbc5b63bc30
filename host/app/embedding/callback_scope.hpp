#pragma once

#include "core/immovable.hpp"

#include <cstdint>

namespace kernhost {

class EmbeddedPipeline;

/// The application's code that a pipeline is waiting for. Each can ask less of that pipeline
/// than the one before, since the two would otherwise wait for each other.
enum class Callback : std::uint8_t { none, result, stage_or_function, log };

/// Notes, until it goes, that the calling thread is in a callback.
class CallbackScope : Immovable {
public:
    /// A null `pipeline` stands for all.
    CallbackScope(const EmbeddedPipeline* pipeline, Callback callback);
    ~CallbackScope();

    /// The strictest of that pipeline's callbacks that the calling thread is in.
    static Callback of(const EmbeddedPipeline* pipeline);

private:
    const EmbeddedPipeline* pipeline_;
    Callback callback_;
    const CallbackScope* outer_;
};

} // namespace kernhost
