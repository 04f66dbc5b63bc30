#pragma once

#include "outputs/datasets/parsed_record.hpp"
#include "pipeline/sink.hpp"

#include <set>

namespace kernhost {

/// Names frames as a folder of pictures does, less the ending: a picture keeps its own name, and a
/// video's frame is "gate-000123". A name that is a picture's already gets "-2".
class FrameNames {
public:
    void start(std::span<const SourceSummary> sources);
    std::string next(const FrameResult& result, const ParsedRecord& record);

private:
    std::string copy_of(const std::string& name);

    std::vector<std::string> prefixes_;
    std::vector<bool> live_;
    std::set<std::string> picture_stems_;
    std::set<std::string> given_;
};

} // namespace kernhost
