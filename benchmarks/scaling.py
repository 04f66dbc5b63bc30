"""How the `detect` pipeline's time and memory grow with its frames, and with its sources.

usage: scaling.py MODEL VIDEO      The model has batch 1; the video, 11,000 frames or more.
"""

import sys
import time
from pathlib import Path

from measuring import goal, memory_of, running, show

import kernhost as kh


def with_frames(model: str, video: str, first: int = 1_000, last: int = 10_000) -> list[bool]:
    with running("detect", "--model", model, "--source", video) as (supervisor, records):
        taken = zip(range(last + 1), records, strict=False)
        samples = [memory_of(supervisor) for at, _ in taken if at in (first, last)]
    results = []
    for place, (early, late) in zip(("host", "GPU"), zip(*samples, strict=True), strict=True):
        show(f"{place} memory at frame {first}", early, "MB")
        show(f"{place} memory at frame {last}", late, "MB")
        results.append(goal("growth in MB (goal: under 2)", late - early, late - early < 2))
    return results


def costs(
    model: str, video: str, sources: int, first: int = 1_500, last: int = 6_000
) -> list[float]:
    """Milliseconds for a frame of every source, then megabytes on the host and on the GPU."""
    with running("detect", "--model", model, *["--source", video] * sources) as (pid, records):
        times = [time.perf_counter() for _ in zip(range(last + 1), records, strict=False)]
        host, gpu = memory_of(pid)
    rate = (last - first) / (times[last] - times[first])
    show(f"{sources} sources", rate, "frames/s")
    show(f"{sources} sources, host", host, "MB")
    show(f"{sources} sources, GPU", gpu, "MB")
    return [1e3 * sources / rate, host, gpu]


def with_sources(model: str, video: str) -> list[bool]:
    few, many = costs(model, video, 4), costs(model, video, 40)
    return [
        goal(f"{name}, 40 sources over 4 (goal: 10 or less)", more / less, more <= 10 * less)
        for name, less, more in zip(("time", "host memory", "GPU memory"), few, many, strict=True)
    ]


def main(model: str, video: str) -> bool:
    print(f"{Path(model).name} on {Path(video).name}, on {kh.device().name}")
    return all(with_frames(model, video) + with_sources(model, video))


if __name__ == "__main__":
    sys.exit(__doc__ if len(sys.argv) != 3 else not main(*sys.argv[1:]))
