"""What the application that embeds this pipeline gives its scripts.

    mask = kh.app.arrays["mask"]
    kh.app.functions["alarm"](frame.index, "gate")

Both are empty under `kernhost run`, so a script can ask first with `in` or `get`.
"""

import json
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import _kernhost
from _kernhost import Array

from ._meta import to_json
from ._named_arrays import MissingNameError

__all__ = ["arrays", "functions"]


class _ByName[Value](Mapping[str, Value]):
    """A view of whichever pipeline's code is running."""

    def __init__(
        self, gives: str, names: Callable[[], list[str]], find: Callable[[str], Value | None]
    ) -> None:
        self._gives, self._names, self._find = gives, names, find

    def __iter__(self) -> Iterator[str]:
        return iter(self._names())

    def __len__(self) -> int:
        return len(self._names())

    def __contains__(self, name: object) -> bool:
        return name in self._names()

    def __getitem__(self, name: str) -> Value:
        found = self._find(name) if name in self else None
        if found is not None:
            return found
        if not _kernhost.is_embedded():
            raise MissingNameError(
                f"'{name}' comes from an application, and none embeds this pipeline; or this is a "
                "script's own thread, which must be handed what it needs"
            )
        hint = _kernhost.suggestion(name, self._names())
        raise MissingNameError(f"the application {self._gives} '{name}'{hint}")


def _function(name: str) -> Callable[..., Any]:
    send = _kernhost.offered_function(name)

    def call(*arguments: object) -> Any:
        answer = send(to_json(arguments, f"the arguments of '{name}'"))
        try:
            return json.loads(answer or b"null")
        except ValueError as error:
            raise _kernhost.Error(
                f"the application's function '{name}' returned {answer!r}, which is not JSON"
            ) from error

    call.__name__ = call.__qualname__ = name
    return call


arrays: Mapping[str, Array] = _ByName("lends no array", _kernhost.lent_names, _kernhost.lent_array)
"""The application's own memory, with no copy."""

functions: Mapping[str, Callable[..., Any]] = _ByName(
    "offers no function", _kernhost.offered_names, _function
)
"""They take and return what JSON can hold. Arrays go as lists."""
