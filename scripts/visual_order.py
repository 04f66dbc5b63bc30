"""Arranges a short label for a font that draws one letter at a time, from left to right."""

import functools
import itertools
import re
import unicodedata

_PRESENTATION_FORMS = (*range(0xFB50, 0xFC00), *range(0xFE80, 0xFEFD))
# A letter, or lam and alef, which are written as one.
_LETTER = re.compile("\u0644[\u0622\u0623\u0625\u0627]|.")
_DIRECTIONS = {"R": "R", "AL": "R", "L": "L", "EN": "L", "AN": "L"}
_MIRRORED = str.maketrans("()[]{}<>", ")(][}{><")


@functools.cache
def _arabic_forms() -> dict[tuple[str, str], str]:
    """By a letter and its place in a word, as in "<initial>"."""
    forms: dict[tuple[str, str], str] = {}
    for form in map(chr, _PRESENTATION_FORMS):
        place, *codes = unicodedata.decomposition(form).split() or [""]
        forms["".join(chr(int(code, 16)) for code in codes), place] = form
    return forms


def _joined(text: str) -> str:
    """Gives each Arabic letter the form that joins it to its neighbours."""
    forms, letters = _arabic_forms(), _LETTER.findall(text)
    spots = [at for at, each in enumerate(letters) if unicodedata.category(each[0]) != "Mn"]
    joins = [
        (letters[one], "<initial>") in forms and (letters[other], "<final>") in forms
        for one, other in itertools.pairwise(spots)
    ]
    for at, (before, after) in zip(spots, itertools.pairwise([0, *joins, 0]), strict=False):
        place = ("<isolated>", "<final>", "<initial>", "<medial>")[before + 2 * after]
        letters[at] = forms.get((letters[at], place), letters[at])
    return "".join(letters)


def _reordered(text: str) -> str:
    """Turns the right-to-left stretches round. The first letter sets the label's own direction."""
    kinds = [unicodedata.bidirectional(letter) for letter in text]
    own = next((_DIRECTIONS[kind] for kind in kinds if kind in ("L", "R", "AL")), "L")
    marks = "".join(
        own if ord(letter) in _MIRRORED else _DIRECTIONS.get(kind, "m" if kind == "NSM" else " ")
        for letter, kind in zip(text, kinds, strict=True)
    )
    # What lies between two letters of the other direction goes with them.
    other = "R" if own == "L" else "L"
    runs = re.finditer(f"{other}(?:[ m]*{other})*m*|[^{other}]+", marks)
    pieces = []
    for run in runs:
        piece, direction = text[run.start() : run.end()], other if run[0][0] == other else own
        pieces.append(piece[::-1].translate(_MIRRORED) if direction == "R" else piece)
    return "".join(pieces if own == "L" else reversed(pieces))


def arranged(label: str) -> str:
    letters = unicodedata.normalize("NFC", label)
    # Joiners, direction marks and variation selectors have no ink.
    inkless = [unicodedata.category(c) == "Cf" or "\ufe00" <= c <= "\ufe0f" for c in letters]
    shaped = _joined("".join(c for c, drop in zip(letters, inkless, strict=True) if not drop))
    return _reordered(shaped)
