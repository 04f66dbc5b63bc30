#pragma once

#include "bindings/module/scope.hpp"

namespace kernhost::python {

/// Sets a static stage's wasted recordings against its replays, and so finds out whether the stage
/// is better run directly. Only the thread that runs the stages uses it.
class ReplayAccount : public std::enable_shared_from_this<ReplayAccount> {
public:
    explicit ReplayAccount(std::string stage) : stage_(std::move(stage)) {}

    /// Once this is false it stays so, and none of the stage's premises holds.
    [[nodiscard]] bool is_worth_recording() const;
    /// `premises` is a kernhost._replay.watch.Premises. This needs the GIL. The result takes it
    /// only when Python may have changed something.
    Premise premise_from(const py::object& premises);

private:
    class Check;

    /// `reason` goes on from "it", as in "calls time()".
    void note_waste(const std::string& reason);

    std::string stage_;
    /// It is counted in replays.
    int debt_ = 0;
};

} // namespace kernhost::python
