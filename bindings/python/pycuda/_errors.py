"""PyCUDA's exceptions. Its MemoryError and RuntimeError are not related to Python's."""

from collections.abc import Sequence


class Error(Exception):
    """Any failure of the device or the compiler."""


class LogicError(Error):
    """A mistake in the program, an illegal address in a kernel included."""


class LaunchError(Error):
    """A kernel could not start, or did not end well."""


class MemoryError(Error):
    """The device is out of memory."""


class RuntimeError(Error):
    """The machine lacks what the program needs."""


class CompileError(Error):
    """Kernel source that does not compile. `stderr` holds the compiler's messages."""

    def __init__(
        self,
        msg: str,
        command_line: Sequence[str],
        stdout: str | None = None,
        stderr: str | None = None,
    ) -> None:
        super().__init__(msg, command_line, stdout, stderr)
        self.msg = msg
        self.command_line = command_line
        self.stdout = stdout
        self.stderr = stderr

    def __str__(self) -> str:
        return "\n".join(part for part in (self.msg, self.stdout, self.stderr) if part)


class UnsupportedError(LogicError, NotImplementedError):
    """A part of PyCUDA that is left out. The message says what to use instead."""


for _type in (Error, LogicError, LaunchError, MemoryError, RuntimeError, UnsupportedError):
    _type.__module__ = "pycuda._driver"
CompileError.__module__ = "pycuda.driver"

_BY_STATUS: dict[int, type[Error]] = {
    2: MemoryError,
    **dict.fromkeys([701, 702, 703, 719], LaunchError),
    **dict.fromkeys([100, 209, 214, 301, 600], RuntimeError),
    999: Error,
}


def class_for(status: int) -> type[Error]:
    """The exception for a CUresult. The native half raises through this."""
    return _BY_STATUS.get(status, LogicError)
