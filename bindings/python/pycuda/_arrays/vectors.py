"""CUDA's vector types, such as float4, as NumPy records."""

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pycuda.tools import get_or_register_dtype

from .layout import DType

_ELEMENTS = {
    "char": np.int8,
    "uchar": np.uint8,
    "short": np.int16,
    "ushort": np.uint16,
    "int": np.int32,
    "uint": np.uint32,
    "long": np.int64,
    "ulong": np.uint64,
    "longlong": np.int64,
    "ulonglong": np.uint64,
    "float": np.float32,
    "double": np.float64,
}


def _maker(name: str, dtype: DType) -> Callable[..., NDArray[Any]]:
    fields = dtype.names or ()

    def make(*values: Any, **named: Any) -> NDArray[Any]:
        rest = fields[len(values) :]
        if len(values) > len(fields) or set(named) != set(rest):
            raise TypeError(f"make_{name} takes {', '.join(fields)}")
        return np.array((*values, *(named[field] for field in rest)), dtype)

    return make


def _vector_types() -> SimpleNamespace:
    members: dict[str, object] = {}
    for stem, element in _ELEMENTS.items():
        for count in range(1, 5):
            name = f"{stem}{count}"
            dtype = np.dtype([(field, element) for field in "xyzw"[:count]])
            get_or_register_dtype(name, dtype)
            members |= {name: dtype, f"make_{name}": _maker(name, dtype)}
    return SimpleNamespace(**members)


vec = _vector_types()
