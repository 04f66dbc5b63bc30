"""Devices and their contexts. They share a module because PyCUDA has each make the other.

Every Context stands for its device's primary context, which torch, CuPy and TensorRT share, and
work with no context pushed goes to the default device. The stacks therefore only choose among GPUs
and answer `get_current`, and nothing is lost if one is left unbalanced.
"""

import threading
from typing import ClassVar, SupportsIndex

import _kernhost
from _kernhost import DriverSession

from .._errors import LogicError, UnsupportedError
from .attributes import device_attribute
from .constants import compute_mode, func_cache, shared_config
from .session import current_session


class Device:
    """A GPU, by ordinal or PCI bus id; or the cpu device, which is then the only one."""

    def __init__(self, ordinal: SupportsIndex | str, /) -> None:
        current_session()
        if isinstance(ordinal, str):
            self._session: DriverSession = _with_bus_id(ordinal)._session
        else:
            self._session = _kernhost.driver_open(ordinal.__index__())

    @staticmethod
    def count() -> int:
        return current_session().count()

    def name(self) -> str:
        return self._session.name

    def compute_capability(self) -> tuple[int, int]:
        return divmod(self._session.architecture, 10)

    def total_memory(self) -> int:
        return self._session.memory()[1]

    def pci_bus_id(self) -> str:
        domain = self.get_attribute(device_attribute.PCI_DOMAIN_ID)
        bus = self.get_attribute(device_attribute.PCI_BUS_ID)
        return f"{domain:04X}:{bus:02X}:{self.get_attribute(device_attribute.PCI_DEVICE_ID):02X}.0"

    def get_attribute(self, attr: int) -> int:
        value = self._session.attribute(attr)
        if value is None:
            raise LogicError(f"cuDeviceGetAttribute failed: the driver has no {attr}")
        return compute_mode(value) if attr == device_attribute.COMPUTE_MODE else value

    def get_attributes(self) -> dict[device_attribute, int]:
        """Every attribute that the driver knows."""
        known = (each for each in device_attribute if self._session.attribute(each) is not None)
        return {each: self.get_attribute(each) for each in known}

    def __getattr__(self, name: str) -> int:
        attribute = device_attribute.named(name)
        if attribute is None:
            raise AttributeError(f"a Device has no attribute '{name}'")
        return self.get_attribute(attribute)

    def can_access_peer(self, dev: "Device") -> bool:
        """Kernels here reach only their own device's memory; `memcpy_peer` works regardless."""
        return False

    def make_context(self, flags: int = 0) -> "Context":
        """A context that has been pushed. It shares the device's primary context."""
        context = self.retain_primary_context()
        context.push()
        return context

    def retain_primary_context(self) -> "Context":
        return Context(self)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Device) and self._identity() == other._identity()

    def __hash__(self) -> int:
        return hash(self._identity())

    def __repr__(self) -> str:
        return f"<pycuda.driver.Device {self._session.ordinal}: {self.name()}>"

    def _identity(self) -> tuple[bool, int]:
        return self._session.on_gpu, self._session.ordinal


def _with_bus_id(bus_id: str) -> Device:
    def numbers(text: str) -> list[int]:
        return [0, *(int(part, 16) for part in text.split(".")[0].split(":"))][-3:]

    for ordinal in range(Device.count()):
        if numbers(Device(ordinal).pci_bus_id()) == numbers(bus_id):
            return Device(ordinal)
    raise LogicError(f"cuDeviceGetByPCIBusId failed: there is no device at {bus_id}")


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
