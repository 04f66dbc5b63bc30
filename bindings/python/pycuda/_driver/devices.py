"""Devices and what they can be asked."""

from typing import TYPE_CHECKING, SupportsIndex

import _kernhost
from _kernhost import DriverSession

from .. import _errors
from .attributes import device_attribute
from .constants import compute_mode

if TYPE_CHECKING:
    from .contexts import Context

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
            raise _errors.LogicError(f"cuDeviceGetAttribute failed: the driver has no {attr}")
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
        from .contexts import Context  # Each needs the other.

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
    raise _errors.LogicError(f"cuDeviceGetByPCIBusId failed: there is no device at {bus_id}")
