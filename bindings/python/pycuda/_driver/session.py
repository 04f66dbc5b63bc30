"""The host's driver session, which every other part of `pycuda.driver` works through."""

import _kernhost
from _kernhost import DriverSession

from .. import _errors

# The cpu device has no driver. It behaves as CUDA 12 does: no texture references, no old shuffles.
_CPU_CUDA_VERSION = 12000


def current_session() -> DriverSession:
    """The native state of the device in use, which this opens if need be."""
    try:
        return _kernhost.driver_session()
    except _kernhost.InputError as error:
        raise _errors.RuntimeError(f"cuInit failed: {error}") from None


def init(flags: int = 0) -> None:
    """Opens the device. Anything else that needs it does so too."""
    current_session()


def get_driver_version() -> int:
    """As in 12040 for CUDA 12.4."""
    return current_session().driver_version or _CPU_CUDA_VERSION


def get_version() -> tuple[int, int, int]:
    """The driver's CUDA version, since nothing here was built against a toolkit."""
    major, rest = divmod(get_driver_version(), 1000)
    return major, rest // 10, rest % 10


def start_profiler() -> None:
    current_session().set_profiling(True)


def stop_profiler() -> None:
    current_session().set_profiling(False)
