"""Making apps with `kernhost bundle`, and running them as a bare box would."""

import os
import shutil
import subprocess
import textwrap
import zipfile
from pathlib import Path

import pytest

from conftest import Finished
from servers import installed_library

NO_COMPILERS = {"KERNHOST_CXX": "/no/c++", "KERNHOST_NVRTC": "/no/nvrtc"}
GLIBC_FILES = "ld-* libc[.-]* libm[.-]* libdl* librt* libutil* libpthread*".split()


def write_files(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(textwrap.dedent(text).lstrip("\n"))
    return folder


def write_wheel(folder, name, module_text):
    file = folder / f"{name}-1.0-py3-none-any.whl"
    with zipfile.ZipFile(file, "w") as wheel:
        wheel.writestr(f"{name}.py", module_text)
        metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\nLicense: MIT\n"
        wheel.writestr(f"{name}-1.0.dist-info/METADATA", metadata)
        wheel.writestr(f"{name}-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nTag: py3-none-any\n")
    return file


def execute(*words, folder=None, status=0, env=None):
    """With no environment but `env`."""
    done = subprocess.run(
        list(map(str, words)), cwd=folder, env=env or {}, capture_output=True, text=True
    )
    assert done.returncode == status, done.stdout + done.stderr
    return Finished(done.stdout, done.stderr)


def old_nvrtc(version):
    """The library of release 10.2, 12.6 or 13.0."""
    return str(installed_library(f"nvrtc-{version}", "libnvrtc.so.*"))


def bare_root(folder):
    """Fills it with glibc 2.17 and /tmp, and returns the command that enters it as a plain user."""
    if "KERNHOST_TOOLCHAIN" not in os.environ:
        pytest.skip("the old glibc comes from the toolchain; use ./dev test")
    (glibc,) = Path(os.environ["KERNHOST_TOOLCHAIN"]).glob("x86_64-*/sysroot/lib64")
    (folder / "lib64").mkdir(parents=True)
    for file in (each for pattern in GLIBC_FILES for each in glibc.glob(pattern)):
        if ".so." in file.name:
            shutil.copy(file, folder / "lib64")
    (folder / "tmp").mkdir()
    (folder / "tmp").chmod(0o1777)
    folder.chmod(0o555)
    if os.getuid() == 0:
        return [shutil.which("chroot", path="/usr/sbin:/usr/bin"), "--userspec=1234:1234", folder]
    command = [shutil.which("unshare"), "--map-user=1234", "--map-group=1234"]
    if subprocess.run([*command, "true"]).returncode != 0:
        pytest.skip("entering a root folder needs root, or user namespaces")
    return [*command, f"--root={folder}"]
