#pragma once

#include <algorithm>
#include <optional>

namespace kernhost {

/// Times a live source's frames by the camera's clock where that is believable, else by their
/// arrival. Everything is in seconds.
class LiveClock {
public:
    struct Reading {
        /// Always rises, and takes in the length of an outage.
        double time = 0;
        /// How much longer this frame took to arrive than the quickest recent one.
        double delay = 0;
    };

    /// `arrival` is by a steady clock.
    Reading next(std::optional<double> camera_time, double arrival) {
        if (last_arrival_) {
            const double waited = arrival - *last_arrival_;
            const double step = camera_time && camera_time_ ? *camera_time - *camera_time_ : 0;
            if (step > 0 && step < waited + longest_delay) {
                last_.time += step;
                last_.delay = std::clamp(last_.delay + waited - (step * drift), 0.0, longest_delay);
            } else {
                last_ = {.time = last_.time + std::max(waited, shortest_step)};
            }
        }
        camera_time_ = camera_time;
        last_arrival_ = arrival;
        return last_;
    }

    /// The next connection's clock has nothing to do with the last one's.
    void forget_camera() { camera_time_.reset(); }

private:
    static constexpr double shortest_step = 0.001;
    static constexpr double longest_delay = 2;
    /// Keeps a camera's slow clock from passing for a growing delay.
    static constexpr double drift = 1.01;

    Reading last_;
    std::optional<double> camera_time_;
    std::optional<double> last_arrival_;
};

} // namespace kernhost
