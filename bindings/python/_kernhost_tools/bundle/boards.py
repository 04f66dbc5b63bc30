"""The machine that an app is for, and the runtime that runs there."""

import platform
from dataclasses import replace
from pathlib import Path

import _kernhost
from _kernhost import InputError
from kernhost._foreign_packages import processor_of
from kernhost._runtime import RUNTIME

from ..boards import Board, boards
from . import files_under
from .host import Host


def find_board(name: str, jetpack: str | None) -> Board:
    """With only the releases that the app must run on."""
    profiles = boards()
    if name not in profiles:
        hint = _kernhost.suggestion(name, list(profiles))
        raise InputError(f"--target {name}: there is no such board{hint}")
    releases = profiles[name].releases
    wanted = jetpack.split(".")[:2] if jetpack is not None else []
    named = [each for each in releases if each.jetpack.split(".")[: len(wanted)] == wanted]
    if not named:
        known = ", ".join(each.jetpack for each in releases)
        raise InputError(f"--jetpack {jetpack}: {name} has JetPack {known}")
    return replace(profiles[name], releases=named)


def _installed_runtime(host: Host, processor: str) -> Path:
    name = f"kernhost-{processor}"
    places = [host.file.with_name(name), host.file.parent.parent / "lib/kernhost" / name]
    for place in places:
        if place.is_file():
            return place
    raise InputError(
        f"an app for {processor} needs kernhost's own file for that processor. Copy bin/kernhost "
        f"of the {processor} package to {places[0]} or {places[1]}, or name it with --runtime"
    )


def _shipped_scripts(runtime: Path) -> dict[Path, bytes]:
    files = files_under(runtime / "share/scripts")
    return {file.relative_to(runtime): file.read_bytes() for file in files}


def find_runtime(host: Host, board: Board | None, named: Path | None, work: Path) -> Path:
    """The single file that the app is to be made of."""
    processor = board.processor if board else platform.machine()
    if named is None and processor == platform.machine():
        return host.file
    file = named or _installed_runtime(host, processor)
    if not file.is_file():
        raise InputError(f"--runtime {file}: there is no such file")
    unpacked = work / "runtime"
    unpacked.mkdir()
    host.step("unpack", file, unpacked)
    if (found := processor_of(file)) != processor:
        raise InputError(f"{file} is for {found}, but the app is for {processor}")
    # Their text is the key to the kernels that are precompiled here.
    if _shipped_scripts(unpacked) != _shipped_scripts(RUNTIME):
        raise InputError(f"{file} is of another version of kernhost; use two of one release")
    return file
