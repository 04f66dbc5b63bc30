"""The current device, as NVIDIA's libraries need it."""

import ctypes
import functools
from typing import Any

import _kernhost
from _kernhost import driver_key as identity
from kernhost._nvidia_libraries import MathLibrary
from pycuda._driver.session import current_session

__all__ = ["enter", "identity", "library", "on_gpu", "stream_handle"]


def on_gpu() -> bool:
    return current_session().on_gpu


def enter() -> int:
    """Gives the thread the context, and returns the default stream: in a stage, the frame's."""
    return current_session().enter()


@functools.cache
def library(wanted: MathLibrary) -> ctypes.CDLL:
    """The first installed copy that starts on this GPU."""
    enter()
    return wanted.open(_kernhost.LibrarySearch(), wanted.start)[1]


def stream_handle(stream: Any) -> int:
    """`stream` is None, a handle, or any library's stream."""
    return 0 if stream is None else _kernhost.driver_stream_handle(stream)
