"""From a decoded frame to its record, at 30 frames a second, as `kernhost bench` reports it."""

import json
import subprocess
import time
from collections.abc import Iterator

import numpy as np
from bare import BareModel
from measuring import KERNHOST

from .rows import OURS, Figure, Row, Setting, require

FRAMES, RATE = 260, 30
ALLOWED_MS = 0.3
TAIL, LIMIT = "kernhost's 99th percentile", f"the model's median and {ALLOWED_MS} ms"


def measure(setting: Setting) -> Iterator[Row]:
    options = ["--model", setting.model, "--source", setting.video, "--max-frames", str(FRAMES)]
    command = [KERNHOST, "--quiet", "bench", "detect", *options, "--seconds", "60", "--json"]
    report = json.loads(subprocess.check_output(command))["latency"]
    require(report["offered_per_second"] == RATE, f"the video's rate is not {RATE}")

    # At the same pace, since a GPU and a core that have been idle are slower.
    model, times = BareModel(setting.model, 1), []
    for _ in range(report["frames"]):
        time.sleep(1 / RATE)
        times.append(1e3 / model.frames_a_second(1, 1))

    row = Row("Latency from decoded frame to record", "ms")
    row.figures = {
        OURS: Figure(report["p50_ms"], report["p25_ms"], report["p75_ms"], report["frames"]),
        TAIL: Figure.of([report["p99_ms"]]),
        "the bare model": Figure.of(times),
        "the bare model's 99th percentile": Figure.of([float(np.percentile(times, 99))]),
        LIMIT: Figure.of([float(np.median(times)) + ALLOWED_MS]),
    }
    row.at_most(1, LIMIT, ours=TAIL)
    yield row
