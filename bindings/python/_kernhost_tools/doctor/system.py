"""Checks that only read files and the environment. `root` stands in for "/"."""

import grp
import os
import platform
import re
import shlex
import sys
from collections.abc import Iterator
from pathlib import Path

from .findings import Finding

_DEVICE_FILES = ("nvidiactl", "nvidia[0-9]*", "nvidia-uvm", "nvmap", "nvhost-ctrl-gpu",
                 "nvhost-gpu", "nvgpu/igpu*/ctrl", "dxg")  # fmt: skip
_OUR_PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}"


def text_of(file: Path) -> str:
    try:
        return file.read_text(errors="replace").strip("\0\n ")
    except OSError:
        return ""


def device_files(root: Path) -> list[Path]:
    return [file for pattern in _DEVICE_FILES for file in sorted((root / "dev").glob(pattern))]


def permissions(root: Path) -> Iterator[Finding]:
    files = device_files(root)
    closed = [file for file in files if not os.access(file, os.R_OK | os.W_OK)]
    if not closed:
        if files:
            yield Finding("device files", "ok", " ".join(map(str, files)))
        return
    status = closed[0].stat()
    try:
        group = grp.getgrgid(status.st_gid).gr_name
    except KeyError:
        group = str(status.st_gid)
    if status.st_mode & 0o060 == 0o060 and status.st_gid != 0:
        remedy = (
            f"Run `sudo usermod -aG {group} $USER` and log in again. A container needs "
            f"--group-add {status.st_gid}."
        )
    else:
        remedy = f"Run `sudo chmod a+rw {shlex.join(map(str, closed))}`, or add a udev rule."
    detail = f"you have no permission to use {', '.join(map(str, closed))}"
    yield Finding("device files", "failed", detail, remedy=remedy)


def kernel_module_version(root: Path) -> str | None:
    version = re.search(
        r"NVRM.*?\s(\d+\.\d+[.\d]*)\s", text_of(root / "proc/driver/nvidia/version")
    )
    return version[1] if version else None


def toolkits(root: Path) -> Iterator[Finding]:
    link = root / "usr/local/cuda"
    folders = [*root.glob("usr/local/cuda*"), *root.glob("opt/cuda*")]
    installed = sorted(
        {each.resolve() for each in folders if (each / "lib64").is_dir()},
        key=lambda folder: [int(number) for number in re.findall(r"\d+", folder.name)],
    )
    if link.is_symlink() and not link.exists():
        remedy = "Remove the link, or install the toolkit again."
        if installed:
            remedy = f"Run `sudo ln -sfn {installed[-1]} {link}`."
        detail = f"{link} points to {os.path.realpath(link)}, which does not exist"
        yield Finding("CUDA toolkit", "warning", detail, remedy=remedy)
    elif len(installed) == 1:
        yield Finding("CUDA toolkit", "ok", path=str(installed[0]))
    elif not installed:
        yield Finding("CUDA toolkit", "absent", "optional: only for kernels that use its headers")
    if len(installed) > 1:
        yield Finding(
            "CUDA toolkit",
            "warning",
            f"several are installed: {', '.join(map(str, installed))}",
            remedy=f"A library that is needed from one comes from the first that suits the GPU, "
            f"starting with {link}.\n"
            "Point that link at the one you want, or name a folder in KERNHOST_NVRTC.",
        )


def python_environments(root: Path) -> Iterator[Finding]:
    yield Finding("Python", "ok", "inside kernhost", platform.python_version())
    used = {Path(entry).resolve() for entry in sys.path}
    for origin, folder in _outside_package_folders(root):
        if folder.resolve() in used or not folder.is_dir():
            continue
        version = re.search(r"/python(\d\.\d+t?)/", f"{folder}/")
        remedy = f"To use its packages, pass --site {shlex.quote(str(folder))}"
        if version and version[1] != _OUR_PYTHON:
            remedy = (
                f"It is for Python {version[1]}, not {_OUR_PYTHON}. Install what you need with\n"
                "`kernhost python -m pip install --target DIR PACKAGE`, and pass --site DIR."
            )
        detail = f"{origin} is ignored"
        yield Finding("Python environment", "warning", detail, path=str(folder), remedy=remedy)


def _outside_package_folders(root: Path) -> Iterator[tuple[str, Path]]:
    def under_root(folder: str) -> Path:
        return root / os.path.abspath(folder).lstrip("/")

    prefixes = {
        name: os.environ.get(name) for name in ("VIRTUAL_ENV", "CONDA_PREFIX", "PYTHONHOME")
    }
    prefixes["what `pip install --user` installed"] = os.path.expanduser("~/.local")
    for origin, prefix in prefixes.items():
        if prefix:
            # conda links python3.1 to python3.12.
            found = under_root(prefix).glob("lib/python3*/site-packages")
            yield from ((origin, folder) for folder in sorted({each.resolve() for each in found}))
    for entry in filter(None, os.environ.get("PYTHONPATH", "").split(":")):
        yield "PYTHONPATH", under_root(entry)
