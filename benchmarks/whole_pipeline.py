"""The `detect` pipeline on a video, beside its bare model and bare decoder, and its memory.

usage: whole_pipeline.py MODEL VIDEO      The video needs 10,100 frames or more.
"""

import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import onnxruntime
import torch
from measuring import ROOT, frames_per_second, goal, running, show

import kernhost as kh

FIRST, LAST = 1_000, 10_000


def bare_model(model: str) -> float:
    """Its CUDA graph on and TF32, as in the pipeline, with runs queued back to back."""
    stream = torch.cuda.Stream()
    options = {"enable_cuda_graph": 1, "use_tf32": 1, "user_compute_stream": str(stream.cuda_stream)}
    session = onnxruntime.InferenceSession(model, providers=[("CUDAExecutionProvider", options)])
    assert session.get_providers()[0] == "CUDAExecutionProvider"
    binding = session.io_binding()
    for bind, tensors in [
        (binding.bind_ortvalue_input, session.get_inputs()),
        (binding.bind_ortvalue_output, session.get_outputs()),
    ]:
        for tensor in tensors:
            shape = [side if isinstance(side, int) else 1 for side in tensor.shape]
            dtype = np.float16 if "float16" in tensor.type else np.float32
            values = np.random.default_rng(0).random(shape).astype(dtype)
            bind(tensor.name, onnxruntime.OrtValue.ortvalue_from_numpy(values, "cuda"))
    no_wait = onnxruntime.RunOptions()
    no_wait.add_run_config_entry("disable_synchronize_execution_providers", "1")

    def seconds_for(runs: int) -> float:
        started = time.perf_counter()
        for _ in range(runs):
            session.run_with_iobinding(binding, no_wait)
        torch.cuda.synchronize()
        return time.perf_counter() - started

    seconds_for(100)
    return 2000 / seconds_for(2000)


def bare_decoder(video: str) -> float:
    program = ROOT / "build/tests/host/bare_decoder"
    return float(subprocess.check_output([program, video, str(FIRST), str(LAST)]))


def memory_of(supervisor: int) -> tuple[float, float]:
    """Megabytes resident in the supervisor and its worker, and in use on the whole GPU."""
    resident = 0
    for status in Path("/proc").glob("[0-9]*/status"):
        try:
            fields = dict(line.split(":", 1) for line in status.read_text().splitlines())
        except OSError:
            continue
        if supervisor in (int(fields["Pid"]), int(fields["PPid"])):
            resident += int(fields["VmRSS"].split()[0])
    free, total = torch.cuda.mem_get_info()
    return resident / 1024, (total - free) / 2**20


def main(model: str, video: str) -> bool:
    print(f"{Path(model).name} on {Path(video).name}, on {kh.device().name}")
    arguments = "detect", "--model", model, "--source", video
    model_rate, decoder_rate = bare_model(model), bare_decoder(video)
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
