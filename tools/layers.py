"""Checks that each part of the host includes headers only of the parts that it links to."""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

_INCLUDE = re.compile(r'^#include "(.+)"', re.MULTILINE)


def _reached_from(target: str, links: Mapping[str, Sequence[str]]) -> set[str]:
    return {target}.union(*(_reached_from(each, links) for each in links.get(target, ())))


def upward_includes(files: Sequence[Path], layers: Path) -> Iterator[str]:
    """A message for each. `layers` is the list that CMake writes; paths start at the root."""
    rows = [line.split() for line in layers.read_text().splitlines()]
    links = {target: others for target, _, *others in rows}

    def target_of(file: Path) -> str | None:
        return next((target for target, folder, *_ in rows if file.is_relative_to(folder)), None)

    for file in files:
        if (own := target_of(file)) is None:
            continue
        allowed = _reached_from(own, links)
        for name in _INCLUDE.findall(file.read_text()):
            header = next((at for at in (Path("host", name), Path(name)) if at.exists()), file)
            if target_of(header) not in allowed:
                yield f"{file}: includes {name}, which is in no part that {own} links to"
