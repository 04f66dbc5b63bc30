#include "outputs/datasets/frame_names.hpp"

#include "core/text.hpp"
#include "media/source_files.hpp"
#include "outputs/source_names.hpp"

namespace kernhost {

void FrameNames::start(std::span<const SourceSummary> sources) {
    prefixes_ = short_names(sources);
    for (const auto& source : sources) live_.push_back(source.live);
}

std::string FrameNames::next(const FrameResult& result, const ParsedRecord& record) {
    // A camera's URL may end in ".jpg" too.
    if (live_.at(result.source) || !has_picture_extension(record.origin)) {
        return formatted("{}-{:06}", prefixes_.at(result.source), result.index);
    }
    const auto stem = fs::path(record.origin).stem().string();
    auto name = stem;
    for (int copy = 2; !given_.insert(name).second; ++copy) name = formatted("{}-{}", stem, copy);
    return name;
}

} // namespace kernhost
