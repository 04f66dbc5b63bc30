"""Fetches the packages that a pipeline requires, and NVIDIA's libraries, into an app's site."""

import re
import shutil
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

import numpy as np

from _kernhost import InputError

from ..boards import Version
from ..doctor.findings import cuda_version
from .gathering import copy_file
from .kernels import Kind

GPU_RUNTIME = "onnxruntime-gpu[cuda,cudnn]"
OLDEST_GLIBC = (2, 17)
# Ubuntu 18.04's, so wheels that need no more cost an app little.
USUAL_GLIBC = (2, 27)
NEWEST_GLIBC = (2, 39)
_NAMED_TAGS = {"manylinux2014": (2, 17), "manylinux2010": (2, 12), "manylinux1": (2, 5)}
# pip's --platform chooses among files, but a dependency's `platform_machine` marker asks Python.
_PIP = (
    "import platform, runpy, sys; machine = sys.argv.pop(1); platform.machine = lambda: machine; "
    "runpy.run_module('pip', run_name='__main__')"
)


def _stand_in_for_numpy(folder: Path) -> Path:
    """Holds pip to the NumPy that the runtime has, without its being fetched."""
    name = f"numpy-{np.__version__}"
    file = folder / f"{name}-py3-none-any.whl"
    with zipfile.ZipFile(file, "w") as wheel:
        metadata = f"Metadata-Version: 2.1\nName: numpy\nVersion: {np.__version__}\n"
        wheel.writestr(f"{name}.dist-info/METADATA", metadata)
        wheel.writestr(f"{name}.dist-info/WHEEL", "Wheel-Version: 1.0\nTag: py3-none-any\n")
    return file


def _download(requirements: Sequence[str], processor: str, glibc: Version, folder: Path) -> str:
    """Returns pip's complaint, or nothing if the wheels are now in `folder`."""
    tags = [f"manylinux_2_{minor}" for minor in range(glibc[1], 4, -1)] + [*_NAMED_TAGS, "linux"]
    numpy = _stand_in_for_numpy(folder)
    options = ["--quiet", "--disable-pip-version-check", "--no-input", "--only-binary=:all:"]
    options += [f"--platform={tag}_{processor}" for tag in tags]
    command = [sys.executable, "-P", "-c", _PIP, processor, "download", *options]
    done = subprocess.run(
        [*command, f"--dest={folder}", numpy, *requirements],
        capture_output=True,
        text=True,
        check=False,
    )
    numpy.unlink()
    return "" if done.returncode == 0 else done.stderr.strip() or "pip failed"


def _glibc_of(wheel: Path) -> Version:
    tags = wheel.stem.rpartition("-")[2]
    needs = [(2, int(minor)) for minor in re.findall(r"manylinux_2_(\d+)", tags)]
    needs += [glibc for name, glibc in _NAMED_TAGS.items() if name in tags]
    return min(needs, default=OLDEST_GLIBC)


def _unpack(file: Path, site: Path) -> None:
    """Unlike `pip install`, this writes nothing that depends on the time or the folder."""
    with zipfile.ZipFile(file) as wheel:
        for member in wheel.infolist():
            parts = PurePosixPath(member.filename).parts
            if ".." in parts or member.filename.startswith("/"):
                raise InputError(f"{file.name}: holds the unsafe name {member.filename}")
            if parts[0].endswith(".data"):
                parts = parts[2:] if parts[1:2] in [("purelib",), ("platlib",)] else ()
            if member.is_dir() or not parts:
                continue
            target = site.joinpath(*parts)
            target.parent.mkdir(parents=True, exist_ok=True)
            with wheel.open(member) as packed, target.open("wb") as unpacked:
                shutil.copyfileobj(packed, unpacked)
            target.chmod(0o755 if member.external_attr >> 16 & 0o100 else 0o644)


def install(
    requirements: Sequence[str], processor: str, glibcs: Sequence[Version], site: Path
) -> Version:
    """Takes wheels for the first of `glibcs` that has them all, and returns the one they need."""
    if not requirements:
        return OLDEST_GLIBC
    for glibc in glibcs:
        with tempfile.TemporaryDirectory(dir=site.parent) as folder:
            if complaint := _download(requirements, processor, glibc, Path(folder)):
                continue
            wheels = sorted(Path(folder).glob("*.whl"))
            for wheel in wheels:
                _unpack(wheel, site)
            return max([OLDEST_GLIBC, *map(_glibc_of, wheels)])
    raise InputError(
        f"the requirements cannot be met with wheels for Python 3.12 and NumPy {np.__version__} "
        f"on {processor} with glibc 2.{glibcs[-1][1]}:\n{complaint}"
    )


def add_nvrtc(kind: Kind, site: Path) -> None:
    """Lays it out as pip would, where the host looks for it."""
    library = Path(kind.compiler).resolve()
    version = cuda_version(kind.nvrtc_version)
    name = f"libnvrtc-builtins.so.{version}"
    beside = (folder / name for folder in (library.parent, Path(kind.compiler).parent))
    if not (builtins := next(filter(Path.is_file, beside), None)):
        raise InputError(f"--with-nvrtc: {name} is not beside {library}")
    folder = site / "nvidia/cuda_nvrtc/lib"
    copy_file(library, folder / f"libnvrtc.so.{version}")
    copy_file(builtins, folder / name)

    record = site / f"nvrtc-{version}.dist-info"
    record.mkdir()
    (record / "METADATA").write_text(
        f"Metadata-Version: 2.1\nName: nvrtc\nVersion: {version}\n"
        "License: NVIDIA's CUDA Toolkit licence, whose terms you must pass on\n"
    )
    patterns = ("EULA.txt", "*cuda_nvrtc*.dist-info/**/License.txt")
    texts = (
        file for up in library.parents[:4] for each in patterns for file in sorted(up.glob(each))
    )
    if licence := next(texts, None):
        copy_file(licence, record / "LICENSE")
