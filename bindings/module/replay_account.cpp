#include "bindings/module/replay_account.hpp"

#include "bindings/module/python_activity.hpp"
#include "core/log.hpp"

namespace kernhost::python {
namespace {

constexpr int replays_that_pay_for_a_recording = 8;
/// Leaves room for a cache that fills, one entry for each recording.
constexpr int most_debt = 32 * replays_that_pay_for_a_recording;

/// As in kernhost._replay.facts.
enum class Recheck : std::uint8_t { after_a_dict_changes, after_python_runs, always };

std::string text_of(const py::handle& text) {
    return py::bytes(text.attr("encode")("utf-8", "backslashreplace"));
}

} // namespace

class ReplayAccount::Check {
public:
    Check(std::shared_ptr<ReplayAccount> account, const py::object& premises)
        : account_(std::move(account)), check_(share(premises.attr("check"))) {}

    bool operator()() {
        if (!account_->is_worth_recording() || (is_due() && !ask_python())) return false;
        if (account_->debt_ > 0) --account_->debt_;
        return true;
    }

private:
    [[nodiscard]] bool is_due() const {
        return recheck_ == Recheck::always || dict_changes_ != dict_changes() ||
               (recheck_ == Recheck::after_python_runs && script_runs_ != script_runs());
    }

    bool ask_python() {
        const py::gil_scoped_acquire gil;
        dict_changes_ = dict_changes();
        script_runs_ = script_runs();
        try {
            const py::tuple answer = (*check_)();
            recheck_ = static_cast<Recheck>(answer[1].cast<int>());
            if (answer[0].is_none()) return true;
            account_->note_waste(text_of(answer[0]));
        } catch (const py::error_already_set& error) {
            account_->note_waste(formatted("reads a value that cannot be checked ({})",
                                           text_of(py::str(error.value()))));
        }
        return false;
    }

    std::shared_ptr<ReplayAccount> account_;
    std::shared_ptr<py::object> check_;
    Recheck recheck_ = Recheck::always;
    std::uint64_t dict_changes_ = 0;
    std::uint64_t script_runs_ = 0;
};

bool ReplayAccount::is_worth_recording() const { return debt_ < most_debt; }

Premise ReplayAccount::premise_from(const py::object& premises) {
    if (const py::object flaw = premises.attr("flaw"); !flaw.is_none()) {
        note_waste(text_of(flaw));
        return [] { return false; };
    }
    for (const auto& dict : premises.attr("dicts")) watch_dict(dict);
    return Check(shared_from_this(), premises);
}

void ReplayAccount::note_waste(const std::string& reason) {
    if (!is_worth_recording()) return;
    debt_ += replays_that_pay_for_a_recording;
    if (is_worth_recording()) return;
    log::info("the static stage '{}' is called for every frame from here on, because it {}", stage_,
              reason);
}

} // namespace kernhost::python
