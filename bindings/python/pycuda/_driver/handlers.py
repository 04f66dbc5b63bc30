"""Host arrays as kernel arguments."""

from typing import Any

from numpy.typing import NDArray

from _kernhost import DeviceAllocation

from .copies import AnyStream, memcpy_dtoh, memcpy_htod


class ArgumentHandler:
    """Gives a kernel a device twin of `ary`, which is kept for later launches."""

    def __init__(self, ary: NDArray[Any]) -> None:
        self.array = ary
        self.dev_alloc: DeviceAllocation | None = None

    def get_device_alloc(self) -> DeviceAllocation:
        if self.dev_alloc is None:
            if not hasattr(self.array, "nbytes"):
                given = type(self.array).__name__
                raise TypeError(f"{type(self).__name__}() takes a NumPy array, not a {given}")
            self.dev_alloc = DeviceAllocation(max(self.array.nbytes, 1))
        return self.dev_alloc

    def pre_call(self, stream: AnyStream) -> None:
        pass


class In(ArgumentHandler):
    """Copies the array to the device before the launch."""

    def pre_call(self, stream: AnyStream) -> None:
        memcpy_htod(self.get_device_alloc(), self.array)


class Out(ArgumentHandler):
    """Copies the array back after the launch, and waits for that."""

    def post_call(self, stream: AnyStream) -> None:
        if hasattr(stream, "synchronize"):
            stream.synchronize()  # The default stream does not wait for a non-blocking one.
        memcpy_dtoh(self.array, self.get_device_alloc())


class InOut(In, Out):
    """Copies the array both ways."""
