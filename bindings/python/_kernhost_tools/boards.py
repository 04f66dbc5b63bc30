"""The Jetson boards' profiles, from config/boards."""

import json
from dataclasses import dataclass

from kernhost._runtime import RUNTIME

Version = tuple[int, ...]


def version_of(text: str) -> Version:
    return tuple(int(part) for part in text.split("."))


@dataclass(frozen=True)
class Release:
    jetpack: str
    l4t: str
    # As in 12060 for 12.6.
    cuda: int
    tensorrt: str
    glibc: Version


@dataclass(frozen=True)
class Board:
    name: str
    title: str
    processor: str
    architecture: int
    # What its device tree calls its chip.
    compatible: list[str]
    # Oldest first.
    releases: list[Release]


def _release(row: dict[str, str]) -> Release:
    major, minor = version_of(row["cuda"])
    cuda, glibc = major * 1000 + minor * 10, version_of(row["glibc"])
    return Release(row["jetpack"], row["l4t"], cuda, row["tensorrt"], glibc)


def boards() -> dict[str, Board]:
    found = {}
    for file in sorted(RUNTIME.glob("share/boards/*.json")):
        profile = json.loads(file.read_text())
        releases = [_release(row) for row in profile.pop("releases")]
        found[file.stem] = Board(file.stem, **profile, releases=releases)
    return found
