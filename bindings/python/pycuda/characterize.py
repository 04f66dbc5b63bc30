"""Facts about the device that generated code depends on."""

import struct

import numpy as np

from .compiler import SourceModule
from .driver import Out
from .tools import context_dependent_memoize


def platform_bits() -> int:
    return 8 * struct.calcsize("P")


def has_stack() -> bool:
    """True of every device that kernhost runs on."""
    return True


def has_double_support() -> bool:
    """True of every device that kernhost runs on."""
    return True


@context_dependent_memoize
def sizeof(type_name: str, preamble: str = "") -> int:
    """The size of a C type in device code."""
    source = f"{preamble}\n__global__ void measure(size_t* size) {{ *size = sizeof({type_name}); }}"
    size = np.zeros(1, np.uintp)
    SourceModule(source).get_function("measure")(Out(size), block=(1, 1, 1))
    return int(size[0])
