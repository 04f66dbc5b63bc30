"""`kernhost bundle`, and an app's `info` and `extract`."""

import os
from pathlib import Path

from _kernhost import InputError

_MOST_FILES = 100_000


def check_file_count(count: int, place: object) -> None:
    if count > _MOST_FILES:
        raise InputError(
            f"{place}: has too many files; a bundle holds at most {_MOST_FILES}, so keep large "
            "sets of data beside it"
        )


def absolute(path: str | Path) -> Path:
    """As the host does it: `..` is taken out, and links stay."""
    return Path(os.path.abspath(path))


def files_under(path: Path) -> list[Path]:
    """The file itself, or a folder's at any depth, less hidden ones and bytecode."""
    if not path.is_dir():
        return [path] if path.is_file() else []
    found: list[str] = []
    folders = [str(path)]
    while folders:
        with os.scandir(folders.pop()) as entries:
            for entry in (each for each in entries if each.name[0] != "."):
                if entry.is_file():
                    found.append(entry.path)
                    check_file_count(len(found), path)
                elif entry.is_dir(follow_symlinks=False) and entry.name != "__pycache__":
                    folders.append(entry.path)
    return sorted(map(Path, found))
