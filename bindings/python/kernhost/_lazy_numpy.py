"""NumPy, imported on first use: it takes longer to load than Python and this package together."""

from typing import TYPE_CHECKING

__all__ = ["np"]


class _Importer:
    def __getattr__(self, name: str) -> object:
        import numpy

        value = getattr(numpy, name)
        setattr(self, name, value)
        return value


if TYPE_CHECKING:
    import numpy as np
else:
    np = _Importer()
