#pragma once

#include "core/error.hpp"

#include <functional>

namespace kernhost::fuzzing {

/// A parser may refuse its input with an Error. Any other exception is a finding.
struct FuzzTarget {
    std::vector<std::string> seeds;
    std::function<void(const std::string&)> run;
};

FuzzTarget cache_entries();
FuzzTarget model_metadata();
FuzzTarget onnx_models();
FuzzTarget payloads();
FuzzTarget pictures_exif();
FuzzTarget pipelines();
FuzzTarget signatures();
FuzzTarget uris();

void require(bool condition, const char* what);

/// Whether it took its input. For targets that give one input to several parsers.
template <class Parse> bool accepts(const Parse& parse) {
    try {
        parse();
    } catch (const Error&) {
        return false;
    }
    return true;
}

} // namespace kernhost::fuzzing
