#pragma once

#include "device/array.hpp"
#include "execution/context.hpp"

namespace kernhost {

/// An application's array, which scripts use in place. It is not safe for several threads.
class LentArray : Immovable {
public:
    /// `given` has no buffer, and no negative stride.
    LentArray(Array given, bool read_only) : given_(std::move(given)), read_only_(read_only) {}

    /// Pins host memory that a GPU cannot otherwise reach. Throws Error.
    const Array& view(Context& context);
    [[nodiscard]] bool read_only() const { return read_only_; }
    /// Waits for the work on it. Views that scripts have kept go dead.
    void take_back() noexcept;

    /// An import, a set-up or a recording has seen it, so only loading again lets go of it.
    bool is_built_in = false;

private:
    Array given_;
    bool read_only_;
    Array view_;
    std::shared_ptr<void> pinned_;
};

} // namespace kernhost
