"""The `detect` pipeline on 4, 16 and 40 videos at once, beside its bare model and bare decoders.

usage: many_sources.py MODEL VIDEO      The model has batch 1; the video, 3,000 frames or more.
"""

import sys
import time
from pathlib import Path

from bare import bare_decoders, bare_model
from measuring import goal, memory_of, running, show

import kernhost as kh

FIRST, LAST = 1_500, 6_000


def measure(model: str, video: str, sources: int) -> tuple[float, float, float]:
    """Frames a second over all the sources, then megabytes on the host and on the GPU."""
    idle = memory_of(-1)[1]
    with running("detect", "--model", model, *["--source", video] * sources) as (pid, records):
        times = [time.perf_counter() for _ in zip(range(LAST + 1), records, strict=False)]
        host, gpu = memory_of(pid)
    rate = (LAST - FIRST) / (times[LAST] - times[FIRST])
    for name, value, unit in [
        ("", rate, "frames/s"),
        (", host", host, "MB"),
        (", GPU", gpu - idle, "MB"),
    ]:
        show(f"{sources} sources{name}", value, unit)
    return rate, host, gpu - idle


def main(model: str, video: str) -> bool:
    print(f"{Path(model).name} on {Path(video).name}, on {kh.device().name}")
    few, sixteen, many = (measure(model, video, sources) for sources in (4, 16, 40))
    decoder_rate = bare_decoders(video, 16, FIRST, 2 * LAST)
    show("16 bare decoders", decoder_rate, "frames/s")
    model_rates = bare_model(model, [1, 2, 4, 8, 16])
    for sessions, rate in model_rates.items():
        show(f"bare model, {sessions} at once", rate, "frames/s")
    share = sixteen[0] / min(decoder_rate, max(model_rates.values()))
    results = [goal("16 sources' share of the slower (goal: 0.9 or more)", share, share >= 0.9)]
    growths = {
        "time": 10 * few[0] / many[0],
        "host memory": many[1] / few[1],
        "GPU memory": many[2] / few[2],
    }
    for name, growth in growths.items():
        results.append(goal(f"{name}, 40 sources over 4 (goal: 10 or less)", growth, growth <= 10))
    return all(results)


if __name__ == "__main__":
    sys.exit(__doc__ if len(sys.argv) != 3 else not main(*sys.argv[1:]))
