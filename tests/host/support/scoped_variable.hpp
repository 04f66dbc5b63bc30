#pragma once

#include "core/files.hpp"
#include "core/immovable.hpp"

#include <cstdlib>

namespace kernhost::testing {

/// Sets or removes an environment variable until the end of the scope.
class ScopedVariable : Immovable {
public:
    ScopedVariable(const char* name, const std::optional<std::string>& value)
        : name_(name), before_(environment_variable(name)) {
        set(value);
    }
    ~ScopedVariable() { set(before_); }

    void set(const std::optional<std::string>& value) const {
        if (value) {
            setenv(name_, value->c_str(), 1);
        } else {
            unsetenv(name_);
        }
    }

private:
    const char* name_;
    std::optional<std::string> before_;
};

} // namespace kernhost::testing
