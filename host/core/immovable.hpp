#pragma once

namespace kernhost {

/// A base for objects that own a handle or that others point to.
class Immovable {
public:
    Immovable(const Immovable&) = delete;
    Immovable(Immovable&&) = delete;
    Immovable& operator=(const Immovable&) = delete;
    Immovable& operator=(Immovable&&) = delete;

protected:
    Immovable() = default;
    ~Immovable() = default;
};

} // namespace kernhost
