#pragma once

#include "core/files.hpp"

namespace kernhost {

/// A library opened with dlopen. It is never closed: drivers and runtimes leave threads behind.
class SharedLibrary {
public:
    /// `name` is a path, or a soname for the system's own search. Throws Error with the cause.
    explicit SharedLibrary(const fs::path& name);

    /// Null when the library lacks the symbol.
    template <class Function> Function* optional(const char* symbol) const {
        return reinterpret_cast<Function*>(address_of(symbol));
    }

    /// Throws Error when the library lacks the symbol.
    template <class Function> Function* required(const char* symbol) const {
        auto* function = optional<Function>(symbol);
        if (function == nullptr) throw_missing(symbol);
        return function;
    }

    /// The file that was really loaded.
    [[nodiscard]] const fs::path& path() const { return path_; }

private:
    void* address_of(const char* symbol) const;
    [[noreturn]] void throw_missing(const char* symbol) const;

    void* handle_;
    fs::path path_;
};

} // namespace kernhost
