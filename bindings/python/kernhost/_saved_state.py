"""Pickles `frame.state`, so that another worker can go on with it.

Pickle alone cannot do three things that are common there. Arrays are on the device. A script's
classes are in modules whose names differ from one worker to the next. A lambda, as in
`defaultdict(lambda: 0)`, has no name at all.
"""

import importlib
import io
import marshal
import pickle
import re
import sys
from collections.abc import Mapping
from functools import reduce
from types import CellType, FunctionType
from typing import Any

from _kernhost import Array

from ._arrays import to_device
from ._state import State

_SCRIPTS_MODULE = re.compile(r"_kernhost_version_\d+_(.*)")
_STAGES_OWN = re.compile(r"\d+\.script_\d+")


class _Globals:
    """Stands for the globals of one of a version's modules, named without the version."""

    def __init__(self, module: str) -> None:
        self.module = module


def _named(names: Mapping[str, Any], qualified_name: str) -> Any:
    first, *others = qualified_name.split(".")
    return reduce(getattr, others, names[first])


def _function(
    names: dict[str, Any], python: int, code: bytes, defaults: Any, closure: list[Any]
) -> FunctionType:
    if python != sys.hexversion:
        raise pickle.UnpicklingError("it holds a function that another release of Python compiled")
    function = FunctionType(marshal.loads(code), names, closure=tuple(map(CellType, closure)))
    function.__defaults__, function.__kwdefaults__ = defaults
    return function


class _Pickler(pickle.Pickler):
    def persistent_id(self, value: object) -> str | None:
        return value.module if isinstance(value, _Globals) else None

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, Array):
            return to_device, (value.numpy(),)
        if not isinstance(value, type | FunctionType):
            return NotImplemented
        if not (module := _SCRIPTS_MODULE.fullmatch(value.__module__ or "")):
            return NotImplemented
        if "<" not in value.__qualname__:
            return _named, (_Globals(module[1]), value.__qualname__)
        if isinstance(value, type):
            raise pickle.PicklingError(f"the class {value.__name__} is defined inside a function")
        closure = [cell.cell_contents for cell in value.__closure__ or ()]
        defaults = value.__defaults__, value.__kwdefaults__
        code = marshal.dumps(value.__code__)
        return _function, (_Globals(module[1]), sys.hexversion, code, defaults, closure)


class _Unpickler(pickle.Unpickler):
    def __init__(self, data: bytes, prefix: str, stage_globals: dict[str, Any]) -> None:
        super().__init__(io.BytesIO(data))
        self._prefix, self._stage_globals = prefix, stage_globals

    def persistent_load(self, module: str) -> dict[str, Any]:
        if _STAGES_OWN.fullmatch(module):
            return self._stage_globals
        return vars(importlib.import_module(self._prefix + module))


def _pickled(value: object) -> bytes:
    file = io.BytesIO()
    _Pickler(file, pickle.HIGHEST_PROTOCOL).dump(value)
    return file.getvalue()


def _why_not_pickled(value: object) -> str | None:
    try:
        _pickled(value)
    except Exception as error:
        return str(error)
    return None


def save(state: State) -> tuple[bytes, str]:
    """Returns the entries that can be pickled, and a note of the others, such as an open file."""
    entries = dict(state)
    try:
        return _pickled(entries), ""
    except Exception:
        problems = {key: why for key, value in entries.items() if (why := _why_not_pickled(value))}
    note = "; ".join(f"{key!r} ({why})" for key, why in problems.items())
    return _pickled({key: entries[key] for key in entries if key not in problems}), note


def restore(data: bytes, prefix: str, stage_globals: dict[str, Any]) -> State:
    """`prefix` starts the names of the running version's modules."""
    state = State()
    state.update(_Unpickler(data, prefix, stage_globals).load())
    return state
