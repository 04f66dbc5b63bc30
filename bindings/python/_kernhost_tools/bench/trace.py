"""The passes in the Trace Event format, which Perfetto opens."""

from collections.abc import Iterator, Sequence
from typing import Any

from .passes import Pass, Span

_Slice = tuple[str, str, float, float]
"""Its track, its name, and its start and length in seconds."""


def _slices(span: Span, setting: dict[str, Any], batch_start: float) -> Iterator[_Slice]:
    length = span.end - span.start
    if span.step == "read":
        source = span.frames[0][0]
        yield f"source {source}: {setting['sources'][source]['name']}", "read", span.start, length
    elif span.step == "wait":
        yield "waiting for the device", f"lane {span.lane}", span.start, length
    else:
        yield "host" if span.step == "submit" else "outputs", span.step, span.start, length
    # Only their lengths are measured, so they are laid end to end.
    for column, track in enumerate(("stages on the device", "stages on the host")):
        start = batch_start
        for name in filter(span.stages.__contains__, setting["stages"]):
            yield track, name, start, span.stages[name][column]
            start += span.stages[name][column]


def trace_events(passes: Sequence[Pass]) -> Iterator[dict[str, Any]]:
    origin = min(span.start for span in passes[0].spans)
    for process, each in enumerate(passes, 1):
        yield {"ph": "M", "pid": process, "name": "process_name", "args": {"name": each.name}}
        tracks: dict[str, int] = {}
        submitted = {str(span.frames): span.start for span in each.spans if span.step == "submit"}
        for span in each.spans:
            batch_start = submitted.get(str(span.frames), span.start)
            for track, name, start, length in _slices(span, each.setting, batch_start):
                yield {
                    "ph": "X",
                    "pid": process,
                    "tid": tracks.setdefault(track, 1000 * process + len(tracks)),
                    "name": name,
                    # Both ends are rounded, so that neighbours cannot overlap.
                    "ts": (first := round(1e6 * (start - origin))),
                    "dur": round(1e6 * (start + length - origin)) - first,
                    "args": {"frames": " ".join(f"{one}:{index}" for one, index in span.frames)},
                }
        for track, thread in tracks.items():
            yield {"ph": "M", "pid": process, "tid": thread, "name": "thread_name",
                   "args": {"name": track}}  # fmt: skip
