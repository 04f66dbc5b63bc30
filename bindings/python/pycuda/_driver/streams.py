"""Streams and events."""

import _kernhost


class Stream(_kernhost.DriverStream):
    """A queue of device work. With no flags it takes turns with the default stream."""

    def __cuda_stream__(self) -> tuple[int, int]:
        return 0, self.handle


class Event(_kernhost.DriverEvent):
    """A point in a stream. Times between events are in milliseconds."""
