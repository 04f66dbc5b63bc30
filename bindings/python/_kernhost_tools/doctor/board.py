"""Which machine this is and, on a Jetson, how fast it is set to run. `root` stands in for "/"."""

import platform
import re
from collections.abc import Iterator
from pathlib import Path

from ..boards import Board, boards
from .findings import Finding, cuda_version
from .system import text_of

# By L4T release. Where the profiles lack the revision, the release still tells the major version.
_JETPACK_MAJORS = {28: "3", 31: "4", 32: "4", 34: "5", 35: "5", 36: "6", 38: "7", 39: "7"}
_GPU_CLOCK_NAMES = re.compile(r"\.(gpu|gp10b|gv11b|ga10b)$|^gpu-gpc")


def recognised_board(root: Path) -> Board | None:
    chips = text_of(root / "proc/device-tree/compatible").split("\0")
    return next((each for each in boards().values() if set(each.compatible) & set(chips)), None)


def identity(root: Path) -> Iterator[Finding]:
    names = ("proc/device-tree/model", "sys/class/dmi/id/product_name")
    model = next(filter(None, (text_of(root / name) for name in names)), "")
    system = re.search(r'^PRETTY_NAME="?([^"\n]+)', text_of(root / "etc/os-release"), re.M)
    parts = [model, platform.machine(), system[1] if system else "", " ".join(platform.libc_ver())]
    yield Finding("board", "ok", ", ".join(filter(None, parts)))

    if board := recognised_board(root):
        detail = f"{board.title}, sm_{board.architecture}; bundle for it with --target {board.name}"
        yield Finding("board profile", "ok", detail, board.name)
    if (file := root / "etc/nv_tegra_release").exists():
        yield _jetpack(file, board)


def _jetpack(file: Path, board: Board | None) -> Finding:
    found = re.search(r"R(\d+) \(release\), REVISION: (\d+)([.\d]*)", text_of(file))
    if not found:
        return Finding("JetPack", "warning", "the file names no L4T release", path=str(file))
    l4t, major = f"{found[1]}.{found[2]}", _JETPACK_MAJORS.get(int(found[1]))
    detail = f"L4T {l4t}{found[3]}"
    candidates = [board] if board else boards().values()
    releases = [release for each in candidates for release in each.releases]
    if known := next((each for each in releases if each.l4t == l4t), None):
        detail += f", which comes with CUDA {cuda_version(known.cuda)}, TensorRT {known.tensorrt}"
        return Finding("JetPack", "ok", detail, known.jetpack, str(file))
    if (int(found[1]), int(found[2])) < (32, 7):
        remedy = "kernhost needs JetPack 4.6.1 or later for models; flash or upgrade the board."
        return Finding("JetPack", "warning", detail, major, str(file), remedy)
    return Finding("JetPack", "ok", detail, major, str(file))


def speed_settings(root: Path) -> Iterator[Finding]:
    """Nothing but on a Jetson."""
    if mode := re.search(r"pmode:(\d+)", text_of(root / "var/lib/nvpmodel/status")):
        pattern = r"^<\s*POWER_MODEL\s+ID=(\d+)\s+NAME=(\S+?)\s*>"
        names = dict(re.findall(pattern, text_of(root / "etc/nvpmodel.conf"), re.M))
        number = str(int(mode[1]))
        others = ", ".join(f"{key} is {name}" for key, name in names.items() if key != number)
        detail = f"{names.get(number, 'unnamed')} (mode {number})"
        remedy = f"`sudo nvpmodel -m N` chooses another: {others}." if others else None
        yield Finding("power mode", "ok", detail, remedy=remedy)

    folders = sorted((root / "sys/class/devfreq").glob("*"))
    if gpu := next((each for each in folders if _GPU_CLOCK_NAMES.search(each.name)), None):
        processor = root / "sys/devices/system/cpu/cpu0/cpufreq"
        clocks = {
            "GPU": _megahertz(gpu, "{}_freq", 1_000_000),
            "CPU": _megahertz(processor, "scaling_{}_freq", 1_000),
        }
        known = {name: values for name, values in clocks.items() if values}
        detail = ", ".join(f"{name} {now} of {most} MHz" for name, (_, now, most) in known.items())
        varies = any(least < most for least, _, most in known.values())
        remedy = "They follow the load; `sudo jetson_clocks` holds them at the top."
        yield Finding("clocks", "ok", detail or "cannot be read", remedy=remedy if varies else None)


def _megahertz(folder: Path, pattern: str, unit: int) -> list[int]:
    """The least, present and most; empty unless all can be read."""
    texts = [text_of(folder / pattern.format(which)) for which in ("min", "cur", "max")]
    return [int(text) // unit for text in texts] if all(map(str.isdecimal, texts)) else []
