"""Class names for models that carry none, and choosing classes by name or number."""

import difflib
from pathlib import Path

import numpy as np

import kernhost as kh

Choice = list[int | str] | int | str | None
_MOST_CLASSES = 2**24
_FORM = "write one class's name on each line of a text file"

# fmt: off
COCO = (
    "person", "bicycle", "car", "motorcycle", "airplane", "bus", "train", "truck", "boat",
    "traffic light", "fire hydrant", "stop sign", "parking meter", "bench", "bird", "cat", "dog",
    "horse", "sheep", "cow", "elephant", "bear", "zebra", "giraffe", "backpack", "umbrella",
    "handbag", "tie", "suitcase", "frisbee", "skis", "snowboard", "sports ball", "kite",
    "baseball bat", "baseball glove", "skateboard", "surfboard", "tennis racket", "bottle",
    "wine glass", "cup", "fork", "knife", "spoon", "bowl", "banana", "apple", "sandwich", "orange",
    "broccoli", "carrot", "hot dog", "pizza", "donut", "cake", "chair", "couch", "potted plant",
    "bed", "dining table", "toilet", "tv", "laptop", "mouse", "remote", "keyboard", "cell phone",
    "microwave", "oven", "toaster", "sink", "refrigerator", "book", "clock", "vase", "scissors",
    "teddy bear", "hair drier", "toothbrush",
)
# fmt: on


def read(labels: list[str] | Path) -> tuple[str, ...]:
    """The names in a list, or in a text file with one on each line."""
    if labels == []:
        raise kh.InputError("the param 'labels' is empty; leave it out for the model's own names")
    if isinstance(labels, list):
        return tuple(labels)
    if labels.suffix.lower() in (".yaml", ".yml", ".json"):
        raise kh.InputError(f"{labels}: is not a plain list; {_FORM}, or list them in the param")
    try:
        data = labels.read_bytes()
        text = data.decode("utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig")
    except OSError as error:
        raise kh.InputError(f"{labels}: the labels cannot be read: {error.strerror}") from None
    except UnicodeDecodeError:
        raise kh.InputError(f"{labels}: the labels are not UTF-8 text") from None
    if "\0" in text:
        raise kh.InputError(f"{labels}: the labels are not UTF-8 text")
    lines = [line.strip() for line in text.rstrip().splitlines()]
    first = next((at for at, line in enumerate(lines) if line), None)
    if first is None:
        raise kh.InputError(f"{labels}: has no names; {_FORM}")
    if "" in lines[first:]:
        raise kh.InputError(
            f"{labels}:{lines.index('', first) + 1}: this line is empty, so the numbers of the "
            "later classes are in doubt; remove it, or give its class a name"
        )
    return tuple(lines[first:])


def miscount(given: object, labels: tuple[str, ...], classes: int) -> str:
    """The start of a message. `given` is the param `labels`."""
    place = f"{given}: " if isinstance(given, Path) else ""
    return f"{place}{len(labels)} labels were given for {classes} classes"


def _numbers_of(choice: int | str, labels: tuple[str, ...] | None) -> list[int]:
    if isinstance(choice, int):
        limit = len(labels) if labels else _MOST_CLASSES
        if not 0 <= choice < limit:
            raise kh.InputError(f"the param 'classes' has {choice}; classes are 0 to {limit - 1}")
        return [choice]
    if not labels:
        raise kh.InputError(
            f"the param 'classes' names '{choice}', but the classes have no names; give their "
            "numbers, or set the param 'labels'"
        )
    if choice not in labels:
        near = difflib.get_close_matches(choice, labels, 1)
        hint = f"; did you mean '{near[0]}'?" if near else f", such as '{labels[0]}'"
        raise kh.InputError(f"the param 'classes' names '{choice}', which is not a label{hint}")
    # Two classes may share a name, as ImageNet's two kinds of "crane" do.
    return [number for number, label in enumerate(labels) if label == choice]


def numbers(choice: Choice, labels: tuple[str, ...] | None) -> list[int]:
    """The classes that the param `classes` picks."""
    if choice == []:
        raise kh.InputError("the param 'classes' is empty; leave it out to keep every class")
    choices = [] if choice is None else choice if isinstance(choice, list) else [choice]
    return [number for each in choices for number in _numbers_of(each, labels)]


def flags(choice: Choice, labels: tuple[str, ...] | None) -> tuple[kh.Array | None, int]:
    """For a kernel: whether each class is picked, and how many flags there are. None is all."""
    picked = numbers(choice, labels)
    if not picked:
        return None, 0
    return kh.to_device(np.bincount(picked) > 0), max(picked) + 1
