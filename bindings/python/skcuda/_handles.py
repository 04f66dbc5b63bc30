"""cuBLAS and cuSOLVER handles that follow the caller's stream and work from any thread."""

import contextlib
import ctypes
import itertools
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from kernhost._nvidia_libraries import MathLibrary

from . import _device


@dataclass
class _State:
    on_gpu: bool
    lock: threading.RLock = field(default_factory=threading.RLock)
    # Set by the user; 0 follows the caller's default stream.
    chosen_stream: int = 0
    current_stream: int = 0


class Handles:
    """The handles of one library. `check` raises for a status and the function's name."""

    def __init__(
        self, library: MathLibrary, prefix: str, suffix: str, check: Callable[[int, str], None]
    ) -> None:
        self.prefix = prefix
        self.check = check
        self._library = library
        self._suffix = suffix
        self._states: dict[int, _State] = {}
        self._shared: dict[object, int] = {}
        self._sharing = threading.Lock()
        self._cpu_handles = itertools.count(1)

    def _call(self, action: str, *arguments: object) -> None:
        function = getattr(_device.library(self._library), self.prefix + action + self._suffix)
        self.check(function(*arguments), self.prefix + action)

    def _state(self, handle: int) -> _State:
        if handle not in self._states:
            raise ValueError(f"{handle!r} is not an open handle from {self.prefix}Create")
        return self._states[handle]

    def create(self) -> int:
        _device.enter()
        if _device.on_gpu():
            made = ctypes.c_void_p()
            self._call("Create", ctypes.byref(made))
            handle = made.value or 0
        else:
            handle = next(self._cpu_handles)
        self._states[handle] = _State(_device.on_gpu())
        return handle

    def destroy(self, handle: int) -> None:
        with self.using(handle) as library:
            del self._states[handle]
            self._shared = {key: kept for key, kept in self._shared.items() if kept != handle}
            if library is not None:
                self._call("Destroy", ctypes.c_void_p(handle))

    def shared(self) -> int:
        """The current device's handle for `linalg` and `misc`."""
        device = _device.identity()
        with self._sharing:
            if device not in self._shared:
                self._shared[device] = self.create()
            return self._shared[device]

    def destroy_shared(self) -> None:
        if handle := self._shared.get(_device.identity()):
            self.destroy(handle)

    def set_stream(self, handle: int, stream: object) -> None:
        self._state(handle).chosen_stream = _device.stream_handle(stream)

    def stream(self, handle: int) -> int:
        return self._state(handle).chosen_stream

    @contextlib.contextmanager
    def using(self, handle: int) -> Iterator[ctypes.CDLL | None]:
        """Readies the thread and the handle for a call. Gives no library on the cpu device."""
        state = self._state(handle)
        if state.on_gpu != _device.on_gpu():
            raise ValueError("the handle was made for another device")
        with state.lock:
            default_stream = _device.enter()
            stream = state.chosen_stream or default_stream
            if state.on_gpu and stream != state.current_stream:
                self._call("SetStream", ctypes.c_void_p(handle), ctypes.c_void_p(stream))
                state.current_stream = stream
            yield _device.library(self._library) if state.on_gpu else None
