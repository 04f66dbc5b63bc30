#pragma once

#include <map>
#include <memory>
#include <string>
#include <string_view>

namespace kernhost::tensorrt {

using Metadata = std::map<std::string, std::string>;

/// A serialised engine. Ultralytics puts four bytes of length and a JSON object before the plan.
struct EngineFile {
    explicit EngineFile(std::shared_ptr<const std::string> contents);

    std::shared_ptr<const std::string> bytes;
    std::string_view plan;
    /// As the same model's ONNX export has it: text, or Python's literals.
    Metadata metadata;
};

/// What goes before a plan to give it `metadata`.
std::string metadata_prefix(const Metadata& metadata);

} // namespace kernhost::tensorrt
