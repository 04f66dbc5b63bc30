#pragma once

#include <string>
#include <string_view>

namespace kernhost {

/// 128 bits as 32 hex digits. Names contents; it is no defence against a forger.
std::string content_hash(std::string_view bytes);

/// Hashes a list of parts, so that ("ab", "c") and ("a", "bc") differ.
class Hasher {
public:
    Hasher& add(std::string_view part) {
        parts_ += content_hash(part);
        return *this;
    }
    [[nodiscard]] std::string hex() const { return content_hash(parts_); }

private:
    std::string parts_;
};

} // namespace kernhost
