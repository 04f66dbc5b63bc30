#pragma once

#include "core/error.hpp"

#include <memory>

namespace kernhost {

/// CUresult values that mean the same on both devices.
namespace status {
constexpr int invalid_value = 1;
constexpr int out_of_memory = 2;
constexpr int no_binary = 209;
constexpr int invalid_handle = 400;
constexpr int not_found = 500;
constexpr int not_supported = 801;
} // namespace status

/// An Error that also says which kind it is, for callers that tell them apart.
class DeviceError : public Error {
public:
    DeviceError(int code, std::string_view message) : Error("{}", message), code_(code) {}
    /// `cause` is the part of the message that is in the driver's own words.
    DeviceError(int code, std::string_view message, std::string_view cause)
        : Error("{}", message), code_(code), cause_(std::make_shared<std::string>(cause)) {}

    /// A CUresult.
    [[nodiscard]] int code() const { return code_; }
    [[nodiscard]] std::string_view cause() const {
        return cause_ ? std::string_view(*cause_) : what();
    }

private:
    int code_;
    std::shared_ptr<const std::string> cause_; // Shared, so that copying cannot throw.
};

} // namespace kernhost
