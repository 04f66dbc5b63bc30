"""Contexts.

Every Context stands for its device's primary context, which torch, CuPy and TensorRT share, and
work with no context pushed goes to the default device. The stacks therefore only choose among GPUs
and answer `get_current`, and nothing is lost if one is left unbalanced.
"""

import threading
from typing import ClassVar

import _kernhost

from .._errors import LogicError, UnsupportedError
from .constants import func_cache, shared_config
from .devices import Device, current_session


class _ThreadState(threading.local):
    def __init__(self) -> None:
        self.stack: list[Context] = []


_thread = _ThreadState()


class Context:
    """Made by `Device.make_context` or `Device.retain_primary_context`."""

    # The oldest context still pushed, and its stack. Threads with none of their own see that one.
    _shared: ClassVar["tuple[Context, list[Context]] | None"] = None
    _cache_config: ClassVar[int] = func_cache.PREFER_NONE
    _shared_config: ClassVar[int] = shared_config.DEFAULT_BANK_SIZE

    def __init__(self, device: Device) -> None:
        self._device = device
        self._detached = False

    @property
    def handle(self) -> int:
        """The CUcontext; on the cpu device, a number that stands for it."""
        session = self._device._session
        return session.context_handle or id(session)

    def push(self) -> None:
        if self._detached:
            raise LogicError("cuCtxPushCurrent failed: the context has been detached")
        _thread.stack.append(self)
        if _inherited() is None:
            Context._shared = self, _thread.stack
        _activate_top()

    @staticmethod
    def pop() -> None:
        """Pops whichever context is on top of this thread's stack."""
        if not _thread.stack:
            raise LogicError("context::pop failed: this thread has no context to pop")
        _thread.stack.pop()
        _activate_top()

    def detach(self) -> None:
        """Retires the context. What was allocated in it lives on until it is let go of."""
        if self._detached:
            raise LogicError("context::detach failed: the context has already been detached")
        self._detached = True
        if _thread.stack and _thread.stack[-1] is self:
            Context.pop()

    @staticmethod
    def attach(flags: int = 0) -> "Context":
        """Pushes the context that another library is using."""
        return Context.get_device().make_context()

    @staticmethod
    def get_current() -> "Context | None":
        on_gpu = current_session().on_gpu
        for context in (*reversed(_thread.stack), _inherited()):
            if context and not context._detached and context._device._session.on_gpu == on_gpu:
                return context
        return None

    @staticmethod
    def get_device() -> Device:
        return Device(current_session().ordinal)

    @staticmethod
    def synchronize() -> None:
        current_session().synchronize()

    @staticmethod
    def get_limit(limit: int) -> int:
        return current_session().limit(limit)

    @staticmethod
    def set_limit(limit: int, value: int) -> None:
        current_session().set_limit(limit, value)

    # These two hints are only remembered, since the context is shared with other libraries.
    @staticmethod
    def get_cache_config() -> int:
        return Context._cache_config

    @staticmethod
    def set_cache_config(cc: int) -> None:
        Context._cache_config = func_cache(cc)

    @staticmethod
    def get_shared_config() -> int:
        return Context._shared_config

    @staticmethod
    def set_shared_config(sc: int) -> None:
        Context._shared_config = shared_config(sc)

    def get_api_version(self) -> int:
        return 3020  # What the driver says of every context made since CUDA 3.2.

    @staticmethod
    def enable_peer_access(peer: "Context", flags: int = 0) -> None:
        raise UnsupportedError("kernels cannot reach another GPU's memory; use memcpy_peer")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Context) and self._device == other._device

    def __hash__(self) -> int:
        return hash(self._device)


def _inherited() -> Context | None:
    if Context._shared is None:
        return None
    context, stack = Context._shared
    is_pushed = any(each is context for each in stack)
    return context if is_pushed and not context._detached else None


def _activate_top() -> None:
    stack = _thread.stack
    while stack and stack[-1]._detached:
        stack.pop()
    if stack:
        stack[-1]._device._session.select()
    else:
        _kernhost.driver_deselect()


def start_profiler() -> None:
    current_session().set_profiling(True)


def stop_profiler() -> None:
    current_session().set_profiling(False)
