"""Turns labels into rows of glyphs, each a cell of 8x16 pixels.

ASCII labels are in DejaVu Sans Mono. Any other is in Unifont, where a letter may fill two cells.
tools/make_font.py renders both; label_font.txt has their licences.
"""

import functools
from pathlib import Path

import numpy as np
import visual_order
from numpy.typing import NDArray

ROW_LENGTH = 64
# Printable ASCII, from space on, as (95, height, width).
_ASCII = np.load(Path(__file__).with_name("label_font.npy"))
_HEIGHT, _WIDTH = _ASCII.shape[1:]
_GLYPH_SIDE = 16
_MOST_LETTERS = 8 * ROW_LENGTH  # Marks take no room.


def _cells(label: str, font: dict[str, NDArray[np.generic]]) -> NDArray[np.uint8]:
    codes = [ord(letter) for letter in visual_order.arranged(label[:_MOST_LETTERS])]
    places = np.searchsorted(font["codes"], codes).clip(max=len(font["codes"]) - 1)
    unknown = np.searchsorted(font["codes"], ord("\N{REPLACEMENT CHARACTER}"))
    places[font["codes"][places] != codes] = unknown
    # With a margin on each side, for marks that reach back or forward from the pen.
    strip = np.zeros((_HEIGHT, _GLYPH_SIDE * (len(codes) + 2)), np.uint8)
    pen = _GLYPH_SIDE
    for place in places:
        left = pen + int(font["lefts"][place])
        strip[:, left : left + _GLYPH_SIDE] |= np.unpackbits(font["bits"][place], axis=1)
        pen += int(font["advances"][place])
    count = (pen - _GLYPH_SIDE) // _WIDTH
    line = 255 * strip[:, _GLYPH_SIDE : _GLYPH_SIDE + count * _WIDTH]
    return line.reshape(_HEIGHT, count, _WIDTH).swapaxes(0, 1)


@functools.lru_cache(maxsize=4)
def typeset(labels: tuple[str, ...]) -> tuple[NDArray[np.int32], NDArray[np.uint8]]:
    """A row for each label, of its length and then its glyphs' numbers; and those glyphs."""
    rows = np.zeros((len(labels), ROW_LENGTH), np.int32)
    font: dict[str, NDArray[np.generic]] = {}
    added: dict[bytes, int] = {}
    for row, written in zip(rows, labels, strict=True):
        label = " ".join(written.split())
        if label.isascii() and label.isprintable():
            numbers = [ord(letter) - ord(" ") for letter in label[: ROW_LENGTH - 1]]
        else:
            if not font:
                with np.load(Path(__file__).with_name("label_font_unicode.npz")) as stored:
                    font.update(stored)
            cells = _cells(label, font)[: ROW_LENGTH - 1]
            numbers = [added.setdefault(cell.tobytes(), len(_ASCII) + len(added)) for cell in cells]
        row[: 1 + len(numbers)] = [len(numbers), *numbers]
    others = np.frombuffer(b"".join(added), np.uint8).reshape(-1, _HEIGHT, _WIDTH)
    return rows, np.concatenate([_ASCII, others])
