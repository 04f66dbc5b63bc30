#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

namespace kernhost {

/// What follows the '?' in the URI of a camera on this machine. Zero leaves a number to the camera.
class CameraOptions {
public:
    /// Throws InputError for a name that is neither width, height, fps nor one of `other_names`.
    CameraOptions(std::string_view uri, std::vector<std::string> other_names);

    [[nodiscard]] std::optional<std::string> text(const std::string& name) const;
    [[nodiscard]] std::optional<unsigned> number(const std::string& name) const;

    unsigned width = 0;
    unsigned height = 0;
    unsigned rate = 0;

private:
    [[nodiscard]] unsigned positive_number(const std::string& name) const;

    std::map<std::string, std::string> values_;
};

/// Throws InputError that says what `name` must be.
unsigned whole_number(std::string_view name, std::string_view text);

} // namespace kernhost
