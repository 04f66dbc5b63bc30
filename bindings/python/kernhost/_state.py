"""What a stage remembers about a source."""

from collections.abc import Callable
from typing import Any

import _kernhost
import numpy as np
from _kernhost import Array
from numpy.typing import DTypeLike

from ._arrays import ShapeLike, full, zeros


def _unless_recording(name: str) -> Callable[..., Any]:
    change = getattr(dict, name)

    def checked(self: dict[str, Any], *arguments: Any, **keywords: Any) -> Any:
        _kernhost.forbid_while_recording("change frame.state")
        return change(self, *arguments, **keywords)

    checked.__name__, checked.__doc__ = name, change.__doc__
    return checked


class State(dict[str, Any]):
    """A dict of plain data and arrays that lasts across frames: one for each stage and source."""

    __slots__ = ("_on_new_array",)

    def __init__(self) -> None:
        super().__init__()
        self._on_new_array: Callable[[], None] | None = None

    def array(
        self, name: str, shape: ShapeLike, dtype: DTypeLike = np.float32, *, fill: float = 0
    ) -> Array:
        """The lasting array `name`. It starts as `fill`, and again if its shape or dtype changes.

        Unlike other changes to the state, this works in a static stage.
        """
        sizes = tuple(np.atleast_1d(shape).tolist())
        known = self.get(name)
        if isinstance(known, Array) and known.shape == sizes and known.dtype == np.dtype(dtype):
            return known
        # Outside the stage, or each replay would fill it again.
        made = _kernhost.call_outside_stage(
            lambda: zeros(sizes, dtype) if fill == 0 else full(sizes, fill, dtype)
        )
        dict.__setitem__(self, name, made)
        if self._on_new_array:
            self._on_new_array()
        return made

    __setitem__ = _unless_recording("__setitem__")
    __delitem__ = _unless_recording("__delitem__")
    __ior__ = _unless_recording("__ior__")
    clear = _unless_recording("clear")
    pop = _unless_recording("pop")
    popitem = _unless_recording("popitem")
    setdefault = _unless_recording("setdefault")
    update = _unless_recording("update")
