"""The parts of `pycuda.driver`, by topic. Tracebacks and pickles name its exceptions from here."""

from .._errors import Error, LaunchError, LogicError, MemoryError, RuntimeError, UnsupportedError

__all__ = ["Error", "LaunchError", "LogicError", "MemoryError", "RuntimeError", "UnsupportedError"]
