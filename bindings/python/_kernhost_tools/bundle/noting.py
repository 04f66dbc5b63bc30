"""In a process that loads a pipeline for `bundle`: notes what it reads, and compiles early."""

import json
import os
import sys
import typing
from collections.abc import Callable
from importlib.util import source_from_cache
from pathlib import Path
from typing import Any

import _kernhost
from kernhost import _pictures
from kernhost._arrays import device
from kernhost._bound_stage import BoundStage, PlaceOfData

from ..doctor.vector_addition import compiled_kernels


class Notes:
    """Writes lines of [EVENT, TEXT], which survey.py reads."""

    def __init__(self, survey: str) -> None:
        flags = os.O_WRONLY | os.O_CREAT | os.O_APPEND
        self._file = os.open(Path(survey, "events"), flags, 0o600)
        self._sandbox = os.environ.get("KERNHOST_REHEARSAL")
        sys.addaudithook(self._audit)
        # These compile on first use: for `Frame.to_rgb` and the like, and for `doctor`.
        _pictures._converter(device())
        compiled_kernels()

    def reading(self, read: Callable[[Path], bytes | None]) -> Callable[[Path], bytes | None]:
        def noted(file: Path) -> bytes | None:
            self._note_path("imported", file)
            return read(file)

        return noted

    def placing(self, place_of: PlaceOfData) -> PlaceOfData:
        def noted(file: Path) -> str:
            self._note_path("param", file)
            return place_of(file)

        return noted

    def prepare(self, name: str, stage: BoundStage) -> None:
        for pixel_format in typing.get_args(_pictures.PixelFormat):
            try:
                stage.prepare_for(pixel_format)
            except Exception as failure:  # A stage need not take every format.
                cause = str(failure) if isinstance(failure, _kernhost.Error) else repr(failure)
                self._note("warning", f"the stage '{name}' refuses {pixel_format} frames: {cause}")

    def _note(self, event: str, text: str) -> None:
        os.write(self._file, f"{json.dumps([event, text])}\n".encode())

    def _note_path(self, event: str, path: Any) -> None:
        if isinstance(path, str | bytes | os.PathLike):
            self._note(event, os.path.abspath(os.fsdecode(path)))

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and not isinstance(arguments[0], int):
            self._note_open(os.path.abspath(os.fsdecode(arguments[0])), arguments[2])
        elif event in ("ctypes.dlopen", "sqlite3.connect"):
            self._note_path("opened", arguments[0])
        elif event == "import":
            self._note_path("opened", arguments[1])
        elif event in ("os.listdir", "os.scandir"):
            self._note_path("listed", arguments[0])
        elif event in ("socket.connect", "socket.sendto") and self._sandbox:
            raise PermissionError("a rehearsal for `bundle` may not use the network")

    def _note_open(self, file: str, flags: int) -> None:
        if flags & os.O_ACCMODE != os.O_RDONLY:
            if self._sandbox and not file.startswith((f"{self._sandbox}/", os.devnull)):
                raise PermissionError(f"a rehearsal for `bundle` may not write {file}")
            self._note("written", file)
        elif "/__pycache__/" in file and file.endswith(f".{sys.implementation.cache_tag}.pyc"):
            self._note("opened", source_from_cache(file))
        else:
            self._note("opened", file)
