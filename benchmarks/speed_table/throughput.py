"""`kernhost run detect` on one video and on sixteen, beside its bare model and bare decoders."""

import json
import time
from collections.abc import Iterator

import numpy as np
from bare import BareModel, bare_decoders
from measuring import running

from .rows import OURS, Figure, Row, Setting, require

MODEL, DECODERS = "the bare model", "bare decoders"
WINDOWS = 5


def rates(setting: Setting, sources: int, first: int, last: int) -> Figure:
    """Between two records, so that start-up is left out."""
    words = ["detect", "--model", setting.model, *["--source", setting.video] * sources]
    with running(*words) as (_, records):
        taken = zip(range(last + 1), records, strict=False)
        times, lines = zip(*((time.perf_counter(), line) for _, line in taken), strict=True)
    parsed = [json.loads(line) for line in lines]
    require(len(parsed) > last and not any("error" in each for each in parsed), "frames failed")
    require(any(each["detections"] for each in parsed), "nothing was detected")
    edges = np.linspace(first, last, WINDOWS + 1, dtype=int)
    return Figure.of((np.diff(edges) / np.diff(np.take(times, edges))).tolist())


def measure(setting: Setting) -> Iterator[Row]:
    one = Row("The whole pipeline, 1 source", "frames a second")
    one.figures[OURS] = rates(setting, 1, 500, 2500)
    one.figures[DECODERS] = Figure.of(bare_decoders(setting.video, 1, 500, 2500, WINDOWS))
    sixteen = Row("The whole pipeline, 16 sources", "frames a second")
    sixteen.figures[OURS] = rates(setting, 16, 1500, 7500)
    sixteen.figures[DECODERS] = Figure.of(bare_decoders(setting.video, 16, 1500, 7500, WINDOWS))

    model = BareModel(setting.model, 16)
    by_sessions = [
        Figure.of([model.frames_a_second(sessions, 320) for _ in range(WINDOWS)])
        for sessions in (1, 4, 8, 16)
    ]
    one.figures[MODEL] = by_sessions[0]
    sixteen.figures[MODEL] = max(by_sessions, key=lambda figure: figure.median)
    for row in (one, sixteen):
        row.at_least(0.95, OURS, min(MODEL, DECODERS, key=lambda name: row.figures[name].median))
        yield row
