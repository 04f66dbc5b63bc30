"""Fetches the NVRTC that the x86-64 file carries, and says what it can do."""

import ctypes
import hashlib
import subprocess
import sys
import tempfile
from pathlib import Path

from trees import copy_file

PIN = Path(__file__).resolve().parents[1] / "nvrtc.txt"
NOTICE = """\
NVRTC {version} (libnvrtc and libnvrtc-builtins) is NVIDIA's, and is NOT open source. It is here
unmodified, under the CUDA Toolkit's licence in License.txt, which lets an application pass it on.
kernhost's own licence does not cover it.
"""


def lay_out(libraries: Path, runtime: Path) -> None:
    """Puts the two libraries in `libraries`, and their licence and description in `runtime`."""
    with tempfile.TemporaryDirectory(dir=libraries.parent) as wheel:
        options = "--quiet --no-deps --no-compile --only-binary=:all: --root-user-action=ignore"
        install = ["install", *options.split(), "--target", wheel, "-r", str(PIN)]
        subprocess.run([sys.executable, "-I", "-m", "pip", *install], check=True)
        for pattern in ("libnvrtc.so.*", "libnvrtc-builtins.so.*"):
            (library,) = Path(wheel).glob(f"nvidia/cuda_nvrtc/lib/{pattern}")
            copy_file(library, libraries / library.name)
        (licence,) = Path(wheel).glob("*.dist-info/**/License.txt")
        copy_file(licence, runtime / "share/licenses/nvrtc/License.txt")

    (library,) = libraries.glob("libnvrtc.so.*")
    major, minor, architectures = _abilities(library)
    (runtime / "share/licenses/nvrtc/NOTICE").write_text(NOTICE.format(version=f"{major}.{minor}"))
    # host/compile/nvrtc/carried_nvrtc.cpp reads this.
    checksum = hashlib.sha256(library.read_bytes()).hexdigest()[:32]
    words = [checksum, major * 1000 + minor * 10, *architectures]
    (runtime / "lib").mkdir()
    (runtime / "lib/nvrtc.txt").write_text(" ".join(map(str, words)) + "\n")


def _abilities(library: Path) -> tuple[int, int, list[int]]:
    nvrtc = ctypes.CDLL(str(library))
    major, minor, count = ctypes.c_int(), ctypes.c_int(), ctypes.c_int()
    nvrtc.nvrtcVersion(ctypes.byref(major), ctypes.byref(minor))
    nvrtc.nvrtcGetNumSupportedArchs(ctypes.byref(count))
    architectures = (ctypes.c_int * count.value)()
    nvrtc.nvrtcGetSupportedArchs(architectures)
    return major.value, minor.value, list(architectures)
