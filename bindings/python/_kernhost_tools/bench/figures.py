"""The report's figures, from the three passes."""

from collections import defaultdict
from typing import Any

import numpy as np

from .passes import Pass, Span


def _frames_in(spans: list[Span]) -> int:
    return max(1, sum(len(span.frames) for span in spans))


def throughput(flat_out: Pass) -> dict[str, Any]:
    written, submitted = flat_out.measured("write"), flat_out.measured("submit")
    reads = defaultdict(list)
    for span in flat_out.measured("read"):
        reads[span.frames[0][0]].append(span)
    host_seconds = sum(span.end - span.start for span in submitted)
    return {
        "frames": len(written),
        "frames_per_second": len(written) / (flat_out.end - flat_out.start),
        "batch_size": _frames_in(submitted) / max(1, len(submitted)),
        "host_ms": 1e3 * host_seconds / _frames_in(submitted),
        "busy": {
            # The pipeline has frames to spare as soon as any source has to wait for it.
            "sources": min(map(flat_out.busy_share, reads.values()), default=0),
            "host": flat_out.busy_share(submitted),
            "device": flat_out.busy_share(flat_out.measured("wait")),
            "outputs": flat_out.busy_share(written),
        },
    }


def stage_times(one_by_one: Pass) -> list[dict[str, Any]]:
    """For each frame of the pipeline, whether or not the stage ran on it."""
    batches = one_by_one.measured("wait") or [each for each in one_by_one.spans if each.stages]
    totals = {name: np.zeros(2) for name in one_by_one.setting["stages"]}
    for span in batches:
        for name, seconds in span.stages.items():
            totals[name] += seconds
    scale = 1e3 / _frames_in(batches)
    return [
        {"name": name, "device_ms": device * scale, "host_ms": host * scale}
        for name, (device, host) in totals.items()
    ]


def latency(paced: Pass) -> dict[str, Any]:
    """From a decoded frame to its written record."""
    decoded = {tuple(span.frames[0]): span.end for span in paced.spans if span.step == "read"}
    written = paced.measured("write")
    delays = [1e3 * (span.end - decoded[tuple(span.frames[0])]) for span in written]
    offered = sum(source["rate"] for source in paced.setting["sources"])
    percentiles = {f"p{each}_ms": np.percentile(delays, each) for each in (25, 50, 75, 90, 99)}
    return {"frames": len(delays), "offered_per_second": offered, **percentiles,
            "max_ms": max(delays)}  # fmt: skip


def bottleneck(busy: dict[str, float], stages: list[dict[str, Any]]) -> dict[str, Any]:
    part = max(busy, key=lambda name: busy[name])
    if part in ("sources", "outputs") or not stages:
        return {"part": part, "stage": None}
    return {"part": part, "stage": max(stages, key=lambda stage: stage[f"{part}_ms"])["name"]}
