#include "outputs/datasets/frame_names.hpp"

#include "core/text.hpp"
#include "media/source_files.hpp"
#include "outputs/source_names.hpp"

namespace kernhost {

void FrameNames::start(std::span<const SourceSummary> sources) {
    prefixes_ = short_names(sources);
    for (const auto& source : sources) {
        live_.push_back(source.live);
        for (const auto& file : source_files(source.uri)) {
            if (has_picture_extension(file)) picture_stems_.insert(file.stem());
        }
    }
}

std::string FrameNames::next(const FrameResult& result, const ParsedRecord& record) {
    // A camera's URL may end in ".jpg" too.
    if (!live_.at(result.source) && has_picture_extension(record.origin)) {
        const auto stem = fs::path(record.origin).stem().string();
        return given_.insert(stem).second ? stem : copy_of(stem);
    }
    const auto name = formatted("{}-{:06}", prefixes_.at(result.source), result.index);
    return picture_stems_.contains(name) ? copy_of(name) : name;
}

std::string FrameNames::copy_of(const std::string& name) {
    for (int copy = 2;; ++copy) {
        auto numbered = formatted("{}-{}", name, copy);
        if (!picture_stems_.contains(numbered) && given_.insert(numbered).second) return numbered;
    }
}

} // namespace kernhost
