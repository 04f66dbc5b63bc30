"""One run of the pipeline, as host/app/bench.cpp writes it."""

import json
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from _kernhost import Error


class Span(NamedTuple):
    """A frame's reading or writing; or a batch's submitting, or the wait for its work."""

    step: Literal["read", "submit", "wait", "write"]
    start: float
    end: float
    lane: int
    # Each one's source and index.
    frames: list[list[int]]
    # Each one's seconds on the device and on the host.
    stages: dict[str, list[float]]


@dataclass(frozen=True)
class Pass:
    name: str
    setting: dict[str, Any]
    spans: list[Span]
    # The part that is measured, which leaves out the warming up.
    start: float
    end: float

    @classmethod
    def parse(cls, line: str) -> "Pass":
        setting = json.loads(line)
        spans = [Span(*each) for each in setting.pop("spans")]
        results = [span.end for span in spans if span.step == "write"]
        if len(results) < 2:
            raise Error("fewer than two frames came; give a larger --seconds or --max-frames")
        return cls(setting.pop("pass"), setting, spans, results[len(results) // 5], results[-1])

    def measured(self, step: str) -> list[Span]:
        return [each for each in self.spans if each.step == step and each.end > self.start]

    def busy_share(self, spans: list[Span]) -> float:
        """How much of the measured time at least one of them covers."""
        covered, reached = 0.0, self.start
        for span in sorted(spans, key=lambda each: each.start):
            end = min(span.end, self.end)
            covered += max(0, end - max(span.start, reached))
            reached = max(reached, end)
        return covered / (self.end - self.start)
