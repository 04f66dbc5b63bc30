#pragma once

#include "inference/library_runner.hpp"
#include "inference/tensorrt/engine.hpp"

#include <functional>

namespace kernhost::tensorrt {

/// Gives an engine that takes inputs of these shapes, or throws InputError.
using EngineFor = std::function<std::shared_ptr<Engine>(const std::vector<Shape>&)>;

/// `usual` is the engine to warm up, or null.
std::unique_ptr<LibraryRunner> make_runner(ModelInfo model, std::shared_ptr<Engine> usual,
                                           EngineFor engine_for, std::shared_ptr<Stream> stream);

} // namespace kernhost::tensorrt
