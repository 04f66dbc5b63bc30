"""What one Python object held at one moment."""

import enum
import gc
import operator
from collections.abc import Callable
from typing import Any, NamedTuple

from _kernhost import Array

ATOMS = frozenset({type(None), bool, int, float, complex, str, bytes, range})
Contents = tuple[Any, ...]


class Recheck(enum.IntEnum):
    """When a fact may have stopped being true. The host has the same numbers."""

    AFTER_A_DICT_CHANGES = 0
    AFTER_PYTHON_RUNS = 1
    ALWAYS = 2


def same(one: Contents, other: Contents) -> bool:
    return len(one) == len(other) and (
        all(map(operator.is_, one, other))
        or all(
            a is b or (type(a) is type(b) and type(a) in ATOMS and a == b)
            for a, b in zip(one, other, strict=True)
        )
    )


class Fact(NamedTuple):
    holder: Any
    look: Callable[[Any], Contents]
    contents: Contents
    recheck: Recheck
    # The variable or attribute that led here, for messages.
    name: str

    def is_true(self) -> bool:
        return same(self.contents, self.look(self.holder))


def size(namespace: dict[str, Any]) -> Contents:
    return (len(namespace),)


def items(mapping: dict[Any, Any]) -> Contents:
    return (*dict.keys(mapping), *dict.values(mapping))


def items_but_arrays(state: dict[str, Any]) -> Contents:
    """The host knows by itself when `state.array` makes a new array."""
    return items({key: value for key, value in state.items() if not isinstance(value, Array)})


def own_attributes(value: object) -> dict[str, Any] | None:
    try:
        found = object.__getattribute__(value, "__dict__")
    except AttributeError:
        return None
    return found if type(found) is dict else None


def referents(value: object) -> Contents:
    """The items of a list, a set or a cell, an object's slots, and the like."""
    attributes, kind = own_attributes(value), type(value)
    found = gc.get_referents(value)
    for own in (attributes, kind):
        if own is not None and any(each is own for each in found):
            found = [each for each in found if each is not own]
    return tuple(found)


def array_values(array: Any) -> Contents:
    values = array.flat if array.dtype.hasobject else [array.tobytes()]
    return (*array.shape, array.dtype.str, *values)


def buffer_bytes(buffer: Any) -> Contents:
    try:
        return (memoryview(buffer).tobytes(),)
    except ValueError:  # It has been closed.
        return ()
