#pragma once

#include "core/text.hpp"

namespace kernhost::tensorrt {

struct Release {
    int major = 0;
    int minor = 0;
    int patch = 0;

    /// From getInferLibVersion, which gave the minor number a second digit in release 10.
    static Release decoded(int number) {
        const int unit = number >= 100'000 ? 10'000 : 1'000;
        return {number / unit, number % unit / 100, number % 100};
    }

    /// Whether code compiled against `headers` can call it: a major release only adds functions.
    [[nodiscard]] bool serves(const Release& headers) const {
        return major == headers.major && minor >= headers.minor;
    }

    [[nodiscard]] std::string text() const { return formatted("{}.{}.{}", major, minor, patch); }
};

} // namespace kernhost::tensorrt
