#pragma once

#include "inference/load_model.hpp"
#include "inference/tensorrt/engine.hpp"
#include "inference/tensorrt/onnx_outline.hpp"

namespace kernhost::tensorrt {

/// Makes engines from an ONNX file, and keeps them in the cache.
class EngineBuilder {
public:
    /// Throws InputError if the file is no ONNX model.
    EngineBuilder(Platform platform, ModelRequest request);

    [[nodiscard]] const ModelInfo& declared() const { return outline_.info; }

    /// The engine for the shapes that the file leads one to expect. Null if it leaves sizes free
    /// with no hint of them. Both may take minutes, and throw InputError.
    [[nodiscard]] std::shared_ptr<Engine> usual_engine() const;
    /// One for these shapes, in any batch if the model has a batch axis.
    [[nodiscard]] std::shared_ptr<Engine> engine_for(const std::vector<Shape>& inputs) const;

private:
    /// The least, usual and most shapes of each input that has a free size.
    using Profile = std::vector<abi::InputRange>;

    [[nodiscard]] Profile profile_between(std::vector<Shape> least, std::vector<Shape> most) const;
    [[nodiscard]] abi::BuildRequest options() const;
    [[nodiscard]] fs::path cached_name(const Profile& profile) const;
    [[nodiscard]] std::shared_ptr<Engine> cached_or_built(const Profile& profile) const;
    [[nodiscard]] std::string build(const Profile& profile) const;

    Platform platform_;
    ModelRequest request_;
    OnnxOutline outline_;
    /// Of the model and its files of weights.
    std::string hash_;
};

} // namespace kernhost::tensorrt
