#pragma once

#include "execution/recording.hpp"

namespace kernhost {

/// Decides whether a recording is right for other frames: they must be alike in all that the
/// stages looked at, and may differ in the rest.
class ReplayGuard {
public:
    explicit ReplayGuard(const Recording& recording);

    [[nodiscard]] bool accepts(std::span<const Frame> frames) const;
    /// One of the recording's premises has failed, so it is right for no frame.
    [[nodiscard]] bool is_outdated() const;

private:
    /// An application's picture has pitches of its own, and its planes may start anywhere.
    struct Geometry {
        explicit Geometry(const Image& image);
        bool operator==(const Geometry&) const = default;

        ImageLayout layout;
        std::array<int, 3> pitches{};
        std::array<DevicePtr, 3> misalignments{};
    };
    struct Expected {
        std::optional<Geometry> geometry;
        std::shared_ptr<const SourceState> source;
        std::uint64_t state_revision = 0;
        /// Every array that must be there, with its value if the stages read it.
        std::vector<std::pair<std::string, std::optional<NamedArray>>> arrays;

        [[nodiscard]] bool accepts(const Frame& frame) const;
    };
    std::vector<Expected> frames_;
    std::vector<Premise> premises_;
};

} // namespace kernhost
