"""Making programs and libraries independent of the machine that built them."""

import os
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

from trees import copy_file, files_under

GLIBC = re.compile(r"(lib(c|m|dl|rt|util|pthread)|ld-linux-[\w-]+)\.so\.\d")


class BuildError(Exception):
    """Stops the build with a message."""


@dataclass(frozen=True)
class ElfTools:
    prefix: str
    """The start of the paths of the toolchain's binutils."""

    def dynamic_entries(self, file: Path, tag: str) -> list[str]:
        listing = subprocess.check_output([self.prefix + "readelf", "-d", file], text=True)
        return re.findall(rf"\({tag}\).*\[(.*)\]", listing)

    def needed(self, file: Path) -> list[str]:
        """The libraries that the file loads, other than glibc's."""
        return [name for name in self.dynamic_entries(file, "NEEDED") if not GLIBC.fullmatch(name)]

    def install(self, source: Path, target: Path, rpath: str | None) -> None:
        """Copies and strips a file, and gives it this search path or none."""
        copy_file(source, target).chmod(0o755)
        subprocess.run([self.prefix + "strip", "--strip-unneeded", target], check=True)
        self.set_rpath(target, rpath)

    def set_rpath(self, file: Path, rpath: str | None) -> None:
        # DT_RPATH comes before LD_LIBRARY_PATH, and DT_RUNPATH after it. The path is set even when
        # it is to be removed, because only that wipes the old text from the file.
        subprocess.run(["patchelf", "--force-rpath", "--set-rpath", rpath or "", file], check=True)
        if rpath is None:
            subprocess.run(["patchelf", "--remove-rpath", file], check=True)

    def check_self_contained(self, tree: Path, libraries: Path) -> None:
        """Every file under `tree` may load only glibc, its neighbours and `libraries`."""
        for file in elf_files_under(tree):
            if self.dynamic_entries(file, "RUNPATH"):
                raise BuildError(f"{file} has a RUNPATH, which LD_LIBRARY_PATH would override")
            folders = [libraries]
            for rpath in self.dynamic_entries(file, "RPATH"):
                for entry in rpath.split(":"):
                    folder = Path(os.path.normpath(entry.replace("$ORIGIN", str(file.parent))))
                    if not entry.startswith("$ORIGIN") or not folder.is_relative_to(tree):
                        raise BuildError(f"{file} searches {entry}, which is outside the runtime")
                    folders.append(folder)
            for name in self.needed(file):
                if not any((folder / name).exists() for folder in folders):
                    raise BuildError(f"{file} needs {name}, which is not in the runtime or glibc")


def forget_prefix(file: Path, prefix: Path) -> None:
    """Points the paths that conda wrote into a library at a folder that nobody can fill.

    OpenSSL would otherwise load settings and modules from the build machine's path.
    """
    old = os.fsencode(prefix)
    file.write_bytes(
        re.sub(
            re.escape(old) + rb"[^\0]*",
            lambda text: text[0].replace(old, b"/nonexistent").ljust(len(text[0]), b"\0"),
            file.read_bytes(),
        )
    )


def elf_files_under(tree: Path) -> list[Path]:
    return [file for file in files_under(tree) if _is_elf(file)]


def _is_elf(file: Path) -> bool:
    with file.open("rb") as stream:
        return stream.read(4) == b"\x7fELF"
