"""For `track`: how much time has passed since a stage last saw a source, counted in frames."""

import math
import statistics
from typing import NamedTuple

import kernhost as kh

_MOST_FRAMES = 20000
_INTERVALS_KEPT = 7
# In seconds. Many files and cameras round their times to this.
_TICK = 0.001


class Step(NamedTuple):
    # The time that has passed, in the source's usual intervals.
    frames: float
    # The frames that came in that time, which is more than one after a gate.
    arrived: int
    # The frames that would have come as well, had none been dropped.
    missing: int = 0
    # The usual interval over what it was at the step before, for speeds to be converted by.
    stretch: float = 1


def _usual_interval(recent: list[float], frame_rate: float, before: float | None) -> float:
    """A camera's stated rate may be wrong, so it is believed only while the times agree."""
    measured = statistics.median_low(recent)
    for known in (before, 1 / frame_rate):
        if known and math.isclose(measured, known, rel_tol=0.05, abs_tol=1.1 * _TICK):
            return known
    return measured


def step_to(frame: kh.Frame) -> Step:
    """Keeps `index`, `time`, `intervals` and `usual_interval` in the stage's state."""
    state, index, time, frame_rate = frame.state, frame.index, frame.time, frame.frame_rate
    arrived = min(max(index - state.get("index", index), 1), _MOST_FRAMES)
    seconds = time - state.get("time", time)
    state.update(index=index, time=time)
    if frame_rate is None or not 0 < seconds < math.inf:
        return Step(arrived, arrived)

    recent = [*state.get("intervals", ()), seconds / arrived][-_INTERVALS_KEPT:]
    state["intervals"] = recent
    if statistics.median_low(recent) <= 2 * _TICK:
        # Frames that come in bursts, and are timed as they arrive, can only be counted.
        return Step(arrived, arrived)

    before = state.get("usual_interval")
    usual = state["usual_interval"] = _usual_interval(recent, frame_rate, before)
    frames = min(seconds / usual, _MOST_FRAMES)
    if math.isclose(frames, arrived, rel_tol=0.1, abs_tol=0.3):
        frames = arrived  # The rest is jitter and rounding.
    return Step(frames, arrived, max(round(frames) - arrived, 0), usual / (before or usual))
