#include "outputs/source_names.hpp"

namespace kernhost {

BySource<std::string> short_names(std::span<const SourceSummary> sources) {
    std::vector<std::string> names;
    for (const auto& source : sources) names.push_back(source.name);
    BySource<std::string> by_source;
    for (auto source = sources.begin(); auto& name : file_name_parts(names)) {
        by_source[source++->id] = std::move(name);
    }
    return by_source;
}

std::string with_source(std::string pattern, std::string_view short_name) {
    for (std::size_t at = 0; (at = pattern.find(source_placeholder, at)) != std::string::npos;
         at += short_name.size()) {
        pattern.replace(at, source_placeholder.size(), short_name);
    }
    return pattern;
}

InputFiles input_files(std::span<const SourceSummary> sources) {
    InputFiles inputs;
    for (const auto& source : sources) {
        inputs.add_source(source.uri.empty() ? source.name : source.uri);
    }
    return inputs;
}

} // namespace kernhost
