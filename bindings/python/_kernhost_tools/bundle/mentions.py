"""Finds what scripts mention, since loading them does not show what their frames will need."""

import ast
import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from . import absolute, files_under

_INCLUDE = re.compile(r'#\s*include\s*"([^"\n]+)"')
_KERNEL_SUFFIXES = (".cu", ".cuh", ".h", ".hpp")
# Their arrays compile a kernel for each operation, when it is first used.
_GENERATING_PACKAGES = {"pycuda", "skcuda"}


@dataclass
class Mentions:
    files: set[Path] = field(default_factory=set)
    may_compile_late: bool = False


def _imported_names(tree: ast.AST) -> Iterator[tuple[int, str]]:
    """Each with its count of leading dots, and cut at its first other dot."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from ((0, alias.name.partition(".")[0]) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            names = [node.module] if node.module else [alias.name for alias in node.names]
            yield from ((node.level, name.partition(".")[0]) for name in names)


def _compiles(tree: ast.AST) -> bool:
    return any(
        getattr(node, "attr", getattr(node, "id", None)) == "SourceModule"
        for node in ast.walk(tree)
    )


def _compiles_in_a_function(tree: ast.AST) -> bool:
    functions = (node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef | ast.Lambda))
    return any(_compiles(each) for each in functions if getattr(each, "name", "") != "setup")


def _named_files(folder: Path, texts: set[str]) -> set[Path]:
    """Those in `folder`, or in one below it that is named too, as in `HERE / "data" / "a.npy"`."""
    names = [text for text in texts if re.fullmatch(r"(?![/.])[^\0\n]{1,200}", text)]
    folders = [folder, *(folder / name for name in names if os.path.isdir(folder / name))]
    paths = (absolute(each / name) for each in folders for name in names)
    return {path for path in paths if path.is_relative_to(folder) and os.path.isfile(path)}


def _included_files(folder: Path, text: str) -> set[Path]:
    paths = (absolute(folder / name) for name in _INCLUDE.findall(text) if name[0] != "/")
    return set(filter(os.path.isfile, paths))


def _scan(file: Path, script_folders: set[Path], loaded: bool) -> Mentions:
    try:
        tree = ast.parse(file.read_bytes())
    except (SyntaxError, ValueError):
        return Mentions()  # Loading says what is wrong with it, if it matters.
    constants = (node.value for node in ast.walk(tree) if isinstance(node, ast.Constant))
    texts = {value for value in constants if isinstance(value, str)}
    found = Mentions(_named_files(file.parent, texts))
    found.files |= _included_files(file.parent, "\n".join(texts))
    found.may_compile_late = _compiles_in_a_function(tree) if loaded else _compiles(tree)
    for level, name in _imported_names(tree):
        found.may_compile_late |= level == 0 and name in _GENERATING_PACKAGES
        for home in file.parents[level - 1 : level] if level else script_folders:
            found.files.update(files_under(home / f"{name}.py"))
            found.files.update(each for each in files_under(home / name) if each.suffix == ".py")
    return found


def find_mentions(scripts: Iterable[Path], loaded: set[Path]) -> Mentions:
    """Follows the scripts' imports, includes and file names, and those of what they lead to."""
    pending = list(scripts)
    script_folders = {script.parent for script in pending}
    pending += [file for file in loaded if any(map(file.is_relative_to, script_folders))]
    found, seen = Mentions(), set(pending)
    while pending:
        file = pending.pop()
        more = Mentions()
        if file.suffix == ".py":
            more = _scan(file, script_folders, file in loaded)
        elif file.suffix in _KERNEL_SUFFIXES:
            more.files = _included_files(file.parent, file.read_text(errors="replace"))
        found.files |= more.files
        found.may_compile_late |= more.may_compile_late
        pending += more.files - seen
        seen |= more.files
    return found
