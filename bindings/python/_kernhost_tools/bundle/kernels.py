"""Chooses the code that an app's kernels are precompiled to, and has it compiled."""

import contextlib
import functools
import json
import math
import os
import platform
import shutil
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal
from unittest import mock

import _kernhost
from _kernhost import InputError, LibrarySearch

from ..boards import Board, Release
from ..commands import log
from ..doctor.findings import cuda_version
from .host import Host

# A cubin serves the later desktop GPUs of its major version. 75 is the oldest that CUDA 13 knows.
_DESKTOP_ARCHITECTURES = (60, 70, 75, 80, 90, 100, 120)


@dataclass(frozen=True)
class Kind:
    """One folder of an app's kernels."""

    form: Literal["cpu", "cubin", "ptx"]
    compiler: str
    architecture: int = 0
    nvrtc_version: int = 0
    # The user has asked for it, so a source that does not compile for it is an error.
    required: bool = False
    # The compiler is the NVRTC inside kernhost.
    carried: bool = False

    @property
    def target(self) -> str:
        prefix = "sm" if self.form == "cubin" else "compute"
        return "cpu" if self.form == "cpu" else f"{prefix}_{self.architecture}"

    @property
    def name(self) -> str:
        """As host/compile/precompiled.hpp reads it."""
        return "cpu" if self.form == "cpu" else f"{self.target}-{self.nvrtc_version}"

    @property
    def variables(self) -> dict[str, str]:
        return {"KERNHOST_CXX" if self.form == "cpu" else "KERNHOST_NVRTC": self.compiler}

    @property
    def described(self) -> dict[str, str | None]:
        """For the manifest."""
        version = cuda_version(self.nvrtc_version) if self.nvrtc_version else None
        return {"target": self.target, "nvrtc": version}

    def __str__(self) -> str:
        if self.form == "cpu":
            return "the cpu device"
        return f"{self.target} (NVRTC {cuda_version(self.nvrtc_version)})"


@functools.cache
def _carried_nvrtc() -> str | None:
    """Where it is unpacked, unless there is none or KERNHOST_NVRTC names another."""
    with contextlib.suppress(_kernhost.Error):
        library, *_, is_carried = LibrarySearch().nvrtc(75, 0)
        return library if is_carried else None
    return None


@functools.cache
def offers(architecture: int) -> list[Kind]:
    """The best code for that GPU from each NVRTC: kernhost's own, then the installed ones."""
    found = []
    own = _carried_nvrtc()
    for library in filter(None, [own, *LibrarySearch().find("libnvrtc", "KERNHOST_NVRTC")]):
        only_this = mock.patch.dict(os.environ, KERNHOST_NVRTC=library)
        with only_this, contextlib.suppress(_kernhost.Error):
            _, version, nearest, cubin, _ = LibrarySearch().nvrtc(architecture, 0)
            kind = Kind("cubin" if cubin else "ptx", library, nearest, version)
            found.append(replace(kind, carried=library == own))
    return found


def _with_fallback(kinds: Sequence[Kind]) -> list[Kind]:
    """Adds PTX, which a driver compiles for any later GPU."""
    oldest = min(kinds, key=lambda kind: kind.architecture)
    return list({kind.name: kind for kind in [*kinds, replace(oldest, form="ptx")]}.values())


def _best_for(architecture: int) -> Kind:
    if not offers(architecture):
        try:
            LibrarySearch().nvrtc(architecture, 0)
        except _kernhost.Error as why:
            raise InputError(f"{why}\nAn app for the cpu device needs none: --device cpu") from None
    return max(offers(architecture), key=lambda kind: kind.form == "cubin")


def kinds_for_gpus(architectures: Sequence[int]) -> list[Kind]:
    """With no `architectures`, for all the desktop GPUs that the NVRTCs here know."""
    if architectures:
        return _with_fallback([replace(_best_for(each), required=True) for each in architectures])
    known = [each for each in _DESKTOP_ARCHITECTURES if offers(each)] or _DESKTOP_ARCHITECTURES[-1:]
    kinds = [_best_for(each) for each in known]
    return _with_fallback([kind for kind in kinds if kind.form == "cubin"] or kinds[:1])


def _say_left_to_board(board: Board, release: Release) -> None:
    cuda = cuda_version(release.cuda)
    packages = {11: "nvidia-cuda-nvrtc-cu11<11.8", 12: f"nvidia-cuda-nvrtc-cu12=={cuda}.*"}
    package = packages.get(release.cuda // 1000, f"nvidia-cuda-nvrtc=={cuda}.*")
    how = f"`pip install --target DIR '{package}'` and --site DIR"
    log.warning(
        "JetPack %s: kernels are left to the board's own NVRTC, since none here is both for sm_%d "
        "and no newer than its CUDA %s. To precompile them, %s",
        *(release.jetpack, board.architecture, cuda),
        f"use {how}" if release.cuda >= 12000 else f"name NVRTC {cuda} in KERNHOST_NVRTC",
    )


def kinds_for_board(board: Board) -> list[Kind]:
    """A Jetson's driver comes with its JetPack, and is trusted with no code newer than itself."""
    kinds: dict[str, Kind] = {}
    for release in board.releases:
        fitting = [
            each for each in offers(board.architecture) if each.nvrtc_version <= release.cuda
        ]
        if not fitting:
            _say_left_to_board(board, release)
            continue
        best = max(fitting, key=lambda kind: (kind.form == "cubin", kind.nvrtc_version))
        log.info("JetPack %s: kernels are precompiled for %s", release.jetpack, best)
        kinds |= {kind.name: kind for kind in _with_fallback([replace(best, required=True)])}
    return list(kinds.values())


def kinds_for_cpu(board: Board | None) -> list[Kind]:
    if board is None or board.processor == platform.machine():
        try:
            return [Kind("cpu", _kernhost.system_compiler(), required=True)]
        except _kernhost.Error as why:
            raise InputError(str(why)) from None
    named = os.environ.get("KERNHOST_CROSS_CXX")
    usual = [f"{board.processor}-linux-gnu-g++", f"{board.processor}-conda-linux-gnu-g++"]
    if compiler := next(filter(None, map(shutil.which, [named] if named else usual)), None):
        return [Kind("cpu", os.path.abspath(compiler), required=True)]
    if named:
        raise InputError(f"KERNHOST_CROSS_CXX is '{named}', which is not a program")
    log.warning(
        "kernels are left to the board's own C++ compiler, since %s is not installed here; "
        "KERNHOST_CROSS_CXX names another cross compiler",
        usual[0],
    )
    return []


def kinds_for_any_device() -> list[Kind]:
    """Whichever the compilers here allow, as `--device auto` takes whichever is there."""
    kinds, refusals = [], []
    finders = {
        "cuda": functools.partial(kinds_for_gpus, []),
        "cpu": functools.partial(kinds_for_cpu, None),
    }
    for device, find in finders.items():
        try:
            kinds += [replace(kind, required=False) for kind in find()]
        except InputError as why:
            refusals.append(f"no kernels are precompiled for the {device} device: {why}")
    if not kinds:
        raise InputError("\n".join(refusals))
    for refusal in refusals:
        log.warning("%s", refusal)
    return kinds


def _compile(host: Host, survey: Path, folder: Path, kind: Kind) -> list[dict[str, Any]]:
    (folder / kind.name).mkdir(parents=True, exist_ok=True)
    words = ["compile", str(survey), str(folder / kind.name), kind.form, str(kind.architecture)]
    failures = host.step(*words, variables=kind.variables).splitlines()
    return sorted(map(json.loads, failures), key=lambda failure: failure["place"])


def _second_choice(kind: Kind, board: Board | None) -> Kind | None:
    """The like code from an installed NVRTC, which may have the toolkit's headers."""
    if not kind.carried:
        return None
    drivers = [each.cuda for each in board.releases] if board else []
    newest = min((each for each in drivers if each >= kind.nvrtc_version), default=math.inf)
    fitting = (
        replace(each, form=kind.form, required=kind.required)
        for each in offers(kind.architecture)
        if not each.carried and each.form == "cubin" and each.nvrtc_version <= newest
    )
    return next(fitting, None)


def precompile(
    host: Host, survey: Path, kinds: Sequence[Kind], board: Board | None, folder: Path
) -> dict[Kind, int]:
    """Compiles what the survey has noted, and returns how many modules each kind has."""
    compile_for = functools.partial(_compile, host, survey, folder)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        outcomes = dict(zip(kinds, pool.map(compile_for, kinds), strict=True))
        refused = [kind for kind in kinds if outcomes[kind]]
        seconds = {kind: each for kind in refused if (each := _second_choice(kind, board))}
        outcomes |= zip(seconds.values(), pool.map(compile_for, seconds.values()), strict=True)
    outcomes |= {kind: [] for kind in seconds}
    counts = {}
    for kind, failures in outcomes.items():
        for failure in failures:
            if kind.required and (failure["in_source"] or kind.form == "cpu"):
                raise InputError(f"compiling for {kind}:\n{failure['message']}")
        if failures:
            places = ", ".join(failure["place"] for failure in failures)
            log.warning(
                "the kernels at %s are left to the box's compiler, since they do not compile here "
                "for %s:\n%s",
                *(places, kind, failures[0]["message"]),
            )
        if count := len(list((folder / kind.name).iterdir())):
            counts[kind] = count
    return counts
