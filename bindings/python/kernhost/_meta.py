"""Writes `frame.meta`, and the values that an application is given, as JSON."""

import json
import math
from collections.abc import Mapping
from os import PathLike, fspath

from _kernhost import Array

from ._lazy_numpy import np

_MAX_DEPTH = 32


def _plain(value: object, where: str, depth: int) -> object:
    if depth > _MAX_DEPTH:
        whole = where.partition("[")[0]
        raise ValueError(f"{whole} nests deeper than {_MAX_DEPTH} levels, or contains itself")
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, Mapping):
        return {
            str(key): _plain(item, f"{where}[{key!r}]", depth + 1) for key, item in value.items()
        }
    if isinstance(value, list | tuple):
        return [_plain(item, where, depth + 1) for item in value]
    if isinstance(value, PathLike):
        return fspath(value)
    if isinstance(value, Array | np.ndarray | np.generic):
        return _plain(np.asarray(value).tolist(), where, depth + 1)
    raise TypeError(
        f"{where} holds a {type(value).__name__}, but JSON takes only numbers, strings, "
        "lists, dicts and arrays"
    )


def to_json(value: object, what: str = "frame.meta") -> bytes:
    text = json.dumps(_plain(value, what, 0), ensure_ascii=False, separators=(",", ":"))
    return text.encode(errors="replace")
