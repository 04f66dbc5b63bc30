#include "compile/survey.hpp"

#include "compile/module_format.hpp"
#include "core/hash.hpp"

namespace kernhost {

std::optional<fs::path> survey_folder() { return environment_variable("KERNHOST_SURVEY"); }

void note_source(const fs::path& survey, const ResolvedSource& source) {
    // The first place wins, so that a later run cannot change the lines that the code names.
    if (const auto file = survey / (source.placeless_hash + ".source"); !fs::exists(file)) {
        write_file_atomically(file, serialised(source));
    }
    std::string paths;
    for (const auto& file : source.files) paths += fs::absolute(file).native() + '\0';
    write_file_atomically(survey / (content_hash(paths) + ".includes"), paths);
}

std::vector<ResolvedSource> noted_sources(const fs::path& survey) {
    std::vector<ResolvedSource> sources;
    for (const auto& entry : fs::directory_iterator(survey)) {
        if (entry.path().extension() != ".source") continue;
        sources.push_back(deserialised_source(read_file(entry.path())));
    }
    return sources;
}

} // namespace kernhost
