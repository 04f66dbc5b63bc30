"""`kernhost bundle`, and an app's `info` and `extract`."""

import os
from pathlib import Path


def absolute(path: str | Path) -> Path:
    """As the host does it: `..` is taken out, and links stay."""
    return Path(os.path.abspath(path))


def files_under(path: Path) -> list[Path]:
    """The file itself, or a folder's at any depth, less hidden ones and bytecode."""
    if not path.is_dir():
        return [path] if path.is_file() else []
    found = []
    for folder, folders, names in path.walk():
        folders[:] = [name for name in folders if name[0] != "." and name != "__pycache__"]
        found += [folder / name for name in names if name[0] != "." and (folder / name).is_file()]
    return sorted(found)
