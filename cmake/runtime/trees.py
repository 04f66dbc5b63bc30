"""Copying, compiling and mirroring folders of files."""

import os
import py_compile
import shutil
from collections.abc import Iterable
from pathlib import Path
from py_compile import PycInvalidationMode


def files_under(folder: Path) -> list[Path]:
    return sorted(path for path in folder.rglob("*") if path.is_file())


def copy_file(source: Path, target: Path) -> Path:
    """Follows links, and keeps only the executable bit of the mode."""
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(source, target)
    target.chmod(0o755 if source.stat().st_mode & 0o100 else 0o644)
    return target


def copy_tree(source: Path, target: Path, without: Iterable[str] = ()) -> None:
    """`without` holds patterns for the names of files and folders, at any depth."""
    ignored = shutil.ignore_patterns("__pycache__", *without)
    shutil.copytree(
        source,
        target,
        ignore=ignored,
        copy_function=lambda old, new: copy_file(Path(old), Path(new)),
        dirs_exist_ok=True,
    )


def compile_bytecode(folder: Path, root: Path, without: Iterable[str] = ()) -> None:
    """Bytecode that is never checked against its source, since unpacking changes the times."""
    for source in sorted(folder.rglob("*.py")):
        if any(source.is_relative_to(folder / name) for name in without):
            continue
        py_compile.compile(
            str(source),
            dfile=str(source.relative_to(root)),
            doraise=True,
            invalidation_mode=PycInvalidationMode.UNCHECKED_HASH,
        )


def mirror(trees: Iterable[Path], target: Path) -> None:
    """Makes `target` the union of the trees, touching only the files that differ."""
    wanted = {target / file.relative_to(tree): file for tree in trees for file in files_under(tree)}
    for stale in set(files_under(target)) - wanted.keys():
        stale.unlink()
    for path, source in wanted.items():
        if path.exists() and _signature(path) == _signature(source):
            continue
        path.parent.mkdir(parents=True, exist_ok=True)
        path.unlink(missing_ok=True)
        try:
            os.link(source, path)
        except OSError:
            shutil.copy2(source, path)
    for folder, _, _ in target.walk(top_down=False):
        if not any(folder.iterdir()):
            folder.rmdir()  # Python would import it as a package.


def _signature(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_size, status.st_mtime_ns
