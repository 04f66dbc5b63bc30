"""The decorator that marks a script's stage."""

import functools
from collections.abc import Callable
from typing import Any, overload

from ._frame import Batch, Frame

StageFunction = Callable[..., None]


class Stage:
    """A function marked with `@kh.stage`. Calling it calls the function, as a test may."""

    def __init__(self, function: StageFunction, *, static: bool, batch: bool) -> None:
        functools.update_wrapper(self, function)
        self.function = function
        self.static = static
        self.batch = batch

    def __call__(self, frame: Frame | Batch, /, *arguments: Any, **params: Any) -> None:
        if self.batch and isinstance(frame, Frame):
            frame = Batch(frame._handle, None, frame._owner)
        self.function(frame, *arguments, **params)


@overload
def stage(function: StageFunction, /) -> Stage: ...
@overload
def stage(*, static: bool = False, batch: bool = False) -> Callable[[StageFunction], Stage]: ...
def stage(
    function: StageFunction | None = None, /, *, static: bool = False, batch: bool = False
) -> Stage | Callable[[StageFunction], Stage]:
    """Marks a script's one stage function.

    Its first parameter is the `kh.Frame`, or with `batch=True` a `kh.Batch`. The others are its
    params, which the pipeline file sets and their annotations check.

    With `static=True`, the host calls it once to record its launches, and replays them for later
    frames without Python. It records them again when something that the function read changes.
    """
    if function is None:
        return functools.partial(Stage, static=static, batch=batch)
    return Stage(function, static=static, batch=batch)
