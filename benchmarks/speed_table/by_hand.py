"""Compiles by_hand.cu and loads it into this process, so that it can take turns with the rest."""

import ctypes
import subprocess
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from .rows import require


class ByHand:
    def __init__(self, scratch: Path, width: int = 1920, height: int = 1080) -> None:
        library = scratch / f"by_hand_{width}.so"
        if not library.exists():
            options = f"-O3 -arch=native -shared -Xcompiler=-fPIC -DWIDTH={width} -DHEIGHT={height}"
            source = Path(__file__).with_suffix(".cu")
            subprocess.run(["nvcc", *options.split(), source, "-lcuda", "-o", library], check=True)
        self._library = ctypes.CDLL(str(library))
        self._stream = torch.cuda.Stream()

    def _call(self, name: str, result: type, *arguments: object) -> Any:
        function = getattr(self._library, name)
        function.restype = result
        return function(
            ctypes.c_void_p(self._stream.cuda_stream),
            *(ctypes.c_void_p(a.data_ptr()) if isinstance(a, Tensor) else a for a in arguments),
        )

    def seconds(self, name: str, *arguments: object) -> float:
        seconds = float(self._call(name, ctypes.c_double, *arguments))
        require(seconds > 0, f"{name} failed")
        return seconds

    def graph(self, *arguments: object) -> ctypes.c_void_p:
        return ctypes.c_void_p(self._call("make_graph", ctypes.c_void_p, *arguments))
