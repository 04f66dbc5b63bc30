#pragma once

#include <optional>

namespace kernhost {

/// Makes timestamps, which may be missing or jump back, into times that start at 0 and rise.
class FrameClock {
public:
    /// `ticks_per_second` is the timestamps' unit; `frame_rate` bridges their gaps.
    FrameClock(double ticks_per_second, double frame_rate)
        : ticks_per_second_(ticks_per_second), step_(ticks_per_second / frame_rate) {}

    /// In seconds.
    double next(std::optional<double> timestamp) {
        double ticks = last_ ? *last_ + step_ : 0;
        if (timestamp && origin_ && *timestamp - *origin_ > last_) {
            ticks = *timestamp - *origin_;
        } else if (timestamp) {
            origin_ = *timestamp - ticks;
        }
        last_ = ticks;
        return ticks / ticks_per_second_;
    }

private:
    double ticks_per_second_;
    double step_;
    std::optional<double> origin_;
    std::optional<double> last_;
};

} // namespace kernhost
