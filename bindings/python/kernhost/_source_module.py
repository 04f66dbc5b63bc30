"""CUDA source compiled for the current device."""

import linecache
import sys
import warnings
from collections.abc import Sequence
from os import PathLike
from pathlib import Path

import _kernhost
from _kernhost import InputError, Kernel


def _first_line(text: str, file: str, call_line: int) -> int:
    """Where `text` starts in the Python file that compiles it."""
    lines = linecache.getlines(file)
    source = "".join(lines)
    before_call = len("".join(lines[:call_line]))
    # The text may have been formatted or joined, so failing the whole, try its longest lines.
    pieces = [(0, text), *sorted(enumerate(text.splitlines()), key=lambda at: -len(at[1]))[:8]]
    for offset, piece in pieces:
        places = [
            source.find(piece, max(0, before_call - 200)),
            source.rfind(piece, 0, before_call),
        ]
        found = [place for place in places if place >= 0]
        if piece.strip() and found:
            nearest = min(found, key=lambda place: abs(place - before_call))
            return max(1, source.count("\n", 0, nearest) + 1 - offset)
    return call_line


def _kernel_file(written: Path, folder: Path) -> Path:
    """The shipped scripts' folder comes second, so that a copy of one finds its kernels."""
    # The last is for a path that has been joined to a relative __file__ already.
    for path in (folder / written, _kernhost.shipped_scripts() / written, written):
        if _kernhost.is_source_file(path):
            return path
    raise InputError(f"{folder / written}: there is no such kernel file")


class SourceModule:
    """Compiles CUDA source now, or takes it from the cache. Its kernels are its attributes.

    `source` is the text, or the `pathlib.Path` of a .cu file. That path, `include_dirs` and quoted
    includes start at the calling script's folder. A .cu file that is not there is looked for among
    the shipped scripts. `options` are in nvcc's spelling, and `instances` names the kernel
    templates to compile, as in "fill<float>".

    Raises `kh.CompileError`, whose message gives the line in the .py or .cu file.
    """

    def __init__(
        self,
        source: str | PathLike[str],
        *,
        options: Sequence[str] = (),
        include_dirs: Sequence[str | PathLike[str]] = (),
        instances: Sequence[str] = (),
    ) -> None:
        for name, value in [
            ("options", options),
            ("include_dirs", include_dirs),
            ("instances", instances),
        ]:
            if isinstance(value, str):
                raise TypeError(f"{name} takes a list of strings, as in [{value!r}]")
        caller = sys._getframe(1)
        file = Path(caller.f_code.co_filename)
        folder = file.parent
        if isinstance(source, str):
            text, line = source, _first_line(source, caller.f_code.co_filename, caller.f_lineno)
        else:
            path = _kernel_file(Path(source), folder)
            # Included rather than read, so that it is part of the pipeline's snapshot.
            text, line, file = f'#include "{path.name}"', 1, path
        folders = [folder / each for each in include_dirs]
        compiled = _kernhost.CompiledSource(text, file, line, options, folders, instances)
        if compiled.log.strip():
            warnings.warn(compiled.log.strip(), stacklevel=2)
        self._kernels = compiled.kernels()

    def get_function(self, name: str) -> Kernel:
        """The kernel of that name; a namespace or template arguments are part of it."""
        found = [kernel for kernel in self._kernels if kernel.name == name]
        if len(found) > 1:
            raise AttributeError(f"{len(found)} kernels are named '{name}'; give each its own name")
        if not found:
            hint = _kernhost.suggestion(name, [kernel.name for kernel in self._kernels])
            raise AttributeError(f"the module has no kernel '{name}'{hint}")
        return found[0]

    def __getattr__(self, name: str) -> Kernel:
        if name == "_kernels":
            raise AttributeError(name)
        kernel = self.get_function(name)
        setattr(self, name, kernel)  # Later launches skip the search.
        return kernel

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *(kernel.name for kernel in self._kernels)]
