"""The `detect` pipeline on a video, beside its bare model and bare decoder, and its memory.

usage: whole_pipeline.py MODEL VIDEO      The video needs 11,000 frames or more.
"""

import sys
import time
from pathlib import Path

from bare import bare_decoders, bare_model
from measuring import goal, memory_of, running, show

import kernhost as kh

FIRST, LAST = 1_000, 10_000


def main(model: str, video: str) -> bool:
    print(f"{Path(model).name} on {Path(video).name}, on {kh.device().name}")
    samples, times = [], []
    with running("detect", "--model", model, "--source", video) as (supervisor, records):
        for at, _ in zip(range(LAST + 1), records, strict=False):
            times.append(time.perf_counter())
            if at in (FIRST, LAST):
                samples.append(memory_of(supervisor))
    # From after the records that piled up while the memory was read.
    rate = (LAST - 2 * FIRST) / (times[LAST] - times[2 * FIRST])
    model_rate, decoder_rate = bare_model(model, [1])[1], bare_decoders(video, 1, 300, 2300)
    show("bare model", model_rate, "frames/s")
    show("bare decoder", decoder_rate, "frames/s")
    show("kernhost run", rate, "frames/s")
    share = rate / min(model_rate, decoder_rate)
    results = [goal("share of the slower (goal: 0.8 or more)", share, share >= 0.8)]
    for place, (early, late) in zip(("host", "GPU"), zip(*samples, strict=True), strict=True):
        show(f"{place} memory at frame {FIRST}", early, "MB")
        show(f"{place} memory at frame {LAST}", late, "MB")
        results.append(goal("growth in MB (goal: under 2)", late - early, late - early < 2))
    return all(results)


if __name__ == "__main__":
    sys.exit(__doc__ if len(sys.argv) != 3 else not main(*sys.argv[1:]))
