#pragma once

#include "core/files.hpp"
#include "core/immovable.hpp"

#include <cstdlib>

namespace kernhost::compile_tests {

/// Sets an environment variable, or unsets it for an empty value, until the end of the scope.
class ScopedVariable : Immovable {
public:
    ScopedVariable(const char* name, const std::string& value)
        : name_(name), before_(environment_variable(name).value_or("")) {
        set(value);
    }
    ~ScopedVariable() { set(before_); }

private:
    void set(const std::string& value) const {
        if (value.empty()) {
            unsetenv(name_);
        } else {
            setenv(name_, value.c_str(), 1);
        }
    }

    const char* name_;
    std::string before_;
};

} // namespace kernhost::compile_tests
