"""The arrays that stages pass to each other by name."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from _kernhost import Array, BatchHandle

from ._arrays import ShapeLike

if TYPE_CHECKING:
    from numpy.typing import DTypeLike


class MissingNameError(KeyError):
    def __str__(self) -> str:
        return str(self.args[0])  # KeyError would quote the whole message.


def label_text(label: object) -> str:
    """JSON spells an emoji as two halves, which are joined. A half on its own has no UTF-8."""
    text = str(label)
    return (
        text
        if text.isascii()
        else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    )


class NamedArrays:
    """One frame's arrays, or with no `frame` a whole batch's, with an axis for the frames."""

    __slots__ = ("frame", "handle")

    def __init__(self, handle: BatchHandle, frame: int | None) -> None:
        self.handle = handle
        self.frame = frame

    def new(
        self,
        name: str,
        shape: ShapeLike,
        dtype: DTypeLike = "float32",
        labels: Sequence[str] | None = None,
    ) -> Array:
        names = None if labels is None else [label_text(label) for label in labels]
        return self.handle.new_array(self.frame, name, shape, dtype, names)

    def find(self, name: str) -> Array | None:
        return self.handle.find(self.frame, name)

    def get(self, name: str) -> Array:
        array = self.handle.find(self.frame, name)
        if array is None:
            raise MissingNameError(self.handle.explain_missing(self.frame or 0, name))
        return array

    def labels(self, name: str) -> tuple[str, ...] | None:
        labels = self.handle.labels(self.frame or 0, name)
        return None if labels is None else tuple(labels)

    def names(self) -> list[str]:
        return self.handle.names(self.frame or 0)

    def shape_for_a_frame(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        if self.frame is not None:
            return shape
        if shape[:1] != (self.handle.size(),):
            raise ValueError(
                f"a batch's array has a row for each of its {self.handle.size()} frames, "
                f"but this one's shape is {shape}"
            )
        return shape[1:]
