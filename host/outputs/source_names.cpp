#include "outputs/source_names.hpp"

namespace kernhost {

std::vector<std::string> short_names(std::span<const SourceSummary> sources) {
    std::vector<std::string> names;
    for (const auto& source : sources) names.push_back(source.name);
    return file_name_parts(names);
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
