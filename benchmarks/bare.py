"""A model and decoders with nothing of kernhost's in the way, in frames a second."""

import subprocess
import time
from collections.abc import Callable
from functools import partial

import numpy as np
import onnxruntime
import torch
from measuring import ROOT


def _queue_a_run(model: str) -> Callable[[], None]:
    """A session on a stream of its own, with its CUDA graph on and TF32, as in a pipeline."""
    stream = torch.cuda.Stream()
    options = {
        "enable_cuda_graph": 1,
        "use_tf32": 1,
        "user_compute_stream": str(stream.cuda_stream),
    }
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
    return partial(session.run_with_iobinding, binding, no_wait)


class BareModel:
    """Sessions whose runs at batch 1 are queued back to back."""

    def __init__(self, model: str, sessions: int) -> None:
        self._sessions = [_queue_a_run(model) for _ in range(sessions)]
        self.frames_a_second(sessions, 200)

    def frames_a_second(self, sessions: int, runs: int) -> float:
        started = time.perf_counter()
        for turn in range(runs):
            self._sessions[turn % sessions]()
        torch.cuda.synchronize()
        return runs / (time.perf_counter() - started)


def bare_decoders(video: str, count: int, first: int, last: int, windows: int) -> list[float]:
    """In equal windows between two frames, which are counted over all the decoders."""
    program = ROOT / "build/tests/host/bare_decoder"
    output = subprocess.check_output([program, video, *map(str, (first, last, count, windows))])
    return [float(rate) for rate in output.split()]
