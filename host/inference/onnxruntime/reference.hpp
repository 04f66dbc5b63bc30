#pragma once

#include "core/runtime_layout.hpp"
#include "inference/model.hpp"

namespace kernhost {

/// A contiguous tensor in the host's memory.
struct HostTensor {
    Shape shape;
    DType dtype;
    std::vector<std::byte> bytes;
};

} // namespace kernhost

namespace kernhost::onnx {

class Session;

/// Weights in outside files are read from the folder of `path`.
struct ModelFile {
    fs::path path;
    std::shared_ptr<const std::string> bytes;
};

/// A model's true answers, from the CPU build of ONNX Runtime inside the file, whatever the device
/// is. Each node runs as the file states it, so a QDQ file is computed in plain floats.
class Reference {
public:
    /// Throws InputError naming the file and the cause.
    Reference(const RuntimeLayout& layout, const ModelFile& file);

    /// `inputs` are in the model's order, with shapes that it declares. Gives the outputs by name.
    /// Throws Error naming the file and the cause.
    [[nodiscard]] std::map<std::string, HostTensor> run(std::span<const HostTensor> inputs) const;

private:
    std::shared_ptr<const Session> session_;
};

} // namespace kernhost::onnx
