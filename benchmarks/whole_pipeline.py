"""The `detect` pipeline on a video, beside its bare model and bare decoder, and its memory.

usage: whole_pipeline.py MODEL VIDEO      The video needs 10,100 frames or more.
"""

import sys
from pathlib import Path

from bare import bare_decoders, bare_model
from measuring import frames_per_second, goal, memory_of, running, show

import kernhost as kh

FIRST, LAST = 1_000, 10_000


def main(model: str, video: str) -> bool:
    print(f"{Path(model).name} on {Path(video).name}, on {kh.device().name}")
    arguments = "detect", "--model", model, "--source", video
    model_rate, decoder_rate = bare_model(model, [1])[1], bare_decoders(video, 1, FIRST, LAST)
    rate = frames_per_second(*arguments, first=FIRST, last=LAST)
    show("bare model", model_rate, "frames/s")
    show("bare decoder", decoder_rate, "frames/s")
    show("kernhost run", rate, "frames/s")
    share = rate / min(model_rate, decoder_rate)
    results = [goal("share of the slower (goal: 0.8 or more)", share, share >= 0.8)]

    with running(*arguments, "--loop", "--max-frames", str(LAST + 1000)) as (supervisor, records):
        samples = [memory_of(supervisor) for at, _ in enumerate(records) if at in (FIRST, LAST)]
    for place, (early, late) in zip(("host", "GPU"), zip(*samples, strict=True), strict=True):
        show(f"{place} memory at frame {FIRST}", early, "MB")
        show(f"{place} memory at frame {LAST}", late, "MB")
        results.append(goal("growth in MB (goal: under 2)", late - early, late - early < 2))
    return all(results)


if __name__ == "__main__":
    sys.exit(__doc__ if len(sys.argv) != 3 else not main(*sys.argv[1:]))
