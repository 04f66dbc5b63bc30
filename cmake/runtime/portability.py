"""Checks that the runtime loads on the oldest and the oddest systems that it is promised to."""

import re
import subprocess
from pathlib import Path

from elf import BuildError, ElfTools, elf_files_under
from glibc_floor import FLOOR

LARGEST_PAGE = {"AArch64": 64 * 1024}


def check_portable(elf: ElfTools, tree: Path, like: Path) -> None:
    """Every program and library under `tree` must suit the processor of the program `like`."""
    processor = _processor(_describe(elf, like))
    page = LARGEST_PAGE.get(processor, 4096)
    for file in elf_files_under(tree):
        description = _describe(elf, file)
        if (found := _processor(description)) != processor:
            raise BuildError(f"{file} is for {found}, not for {processor}")

        required = r"Name: GLIBC_(\d+)\.(\d+)\S* +Flags: none"
        for major, minor in re.findall(required, _needs(description)):
            if (int(major), int(minor)) > FLOOR:
                limit = ".".join(map(str, FLOOR))
                raise BuildError(f"{file} needs glibc {major}.{minor}, and the limit is {limit}")

        for segment in re.findall(r"^ +LOAD +(.*)", description, re.MULTILINE):
            offset, address, *_, alignment = segment.split()
            if (int(address, 16) - int(offset, 16)) % page or int(alignment, 16) % page:
                raise BuildError(f"{file} cannot be loaded where a page has {page} bytes")


def _describe(elf: ElfTools, file: Path) -> str:
    command = [elf.prefix + "readelf", "--wide", "-h", "-l", "-V", str(file)]
    return subprocess.check_output(command, text=True, env={"LC_ALL": "C"})


def _processor(description: str) -> str:
    return str(re.findall(r"Machine: +(.*)", description)[0])


def _needs(description: str) -> str:
    """Without the versions that the file defines: libgcc_s has one named after glibc."""
    return description.partition("Version needs section")[2]
