#pragma once

#include "device/cpu/abi/module_abi.hpp"

#include <array>
#include <cstdint>

namespace kernhost::cpu {

/// One bit for each lane of a warp.
using Lanes = std::uint32_t;

/// Gathers the lanes that meet in a shuffle or vote, and works out what each of them gets.
/// Whatever returns Lanes returns those that may go on.
class Warp {
public:
    void reset(Lanes live) {
        live_ = live;
        waiting_ = 0;
    }

    /// `request` must stay where it is until the lane goes on.
    Lanes arrive(unsigned lane, const kernhost_abi::WarpRequest& request) {
        requests_[lane] = &request;
        waiting_ |= Lanes{1} << lane;
        return (request.mask & live_ & ~waiting_) == 0 ? complete(request) : 0;
    }

    Lanes exit(unsigned lane) {
        live_ &= ~(Lanes{1} << lane);
        return waiting_ == 0 ? 0 : complete_any();
    }

    /// Answers __activemask(). Only once no lane can run is it known which of them reach it.
    Lanes converge();

    [[nodiscard]] Lanes live() const { return live_; }
    [[nodiscard]] Lanes waiting() const { return waiting_; }
    [[nodiscard]] std::uint64_t result(unsigned lane) const { return results_[lane]; }
    [[nodiscard]] const kernhost_abi::WarpRequest& request(unsigned lane) const {
        return *requests_[lane];
    }

private:
    Lanes complete(const kernhost_abi::WarpRequest& last);
    Lanes complete_any();
    void answer_all(Lanes group, std::uint64_t answer);
    template <class Test> [[nodiscard]] Lanes lanes_where(Lanes lanes, Test test) const;

    Lanes live_ = 0;
    Lanes waiting_ = 0;
    std::array<const kernhost_abi::WarpRequest*, kernhost_abi::warp_size> requests_{};
    std::array<std::uint64_t, kernhost_abi::warp_size> results_{};
};

} // namespace kernhost::cpu
