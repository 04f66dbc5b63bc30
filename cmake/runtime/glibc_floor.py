"""Lets a library that was linked with a newer glibc load under 2.17, where that is safe."""

import re
import struct
from collections.abc import Iterator
from pathlib import Path

from elf import BuildError

FLOOR = (2, 17)
# glibc gave these new versions only to drop a legacy error handler; the old ones give the same.
SAME_IN_OLD_VERSIONS = {
    "exp",
    "exp2",
    "expf",
    "exp2f",
    "log",
    "log2",
    "logf",
    "log2f",
    "pow",
    "powf",
}
# Linked in with std::to_chars, for a 128-bit type that nothing formats.
NEVER_CALLED = {"strfromf128"}

_SYMBOLS, _VERSION_NEEDS, _SYMBOL_VERSIONS = 11, 0x6FFFFFFE, 0x6FFFFFFF
_SYMBOL_SIZE = 24
_WEAK_NEED, _WEAK_FUNCTION, _ANY_VERSION = 2, 0x22, 1


def _sections(image: bytearray) -> list[tuple[int, ...]]:
    """Each one's type, offset, size and linked section."""
    start, count = struct.unpack_from("<40xQ12xH", image)
    return [struct.unpack_from("<4xI16xQQI", image, start + 64 * index) for index in range(count)]


def _chain(image: bytearray, start: int) -> Iterator[int]:
    """The offsets of version records, which give the step to the next in their last field."""
    step = -1
    while step != 0:
        yield start
        (step,) = struct.unpack_from("<12xI", image, start)
        start += step


def lower_glibc_floor(file: Path) -> None:
    image = bytearray(file.read_bytes())
    sections = _sections(image)
    by_type = {section[0]: section for section in sections}
    _, symbols, symbols_size, names_section = by_type[_SYMBOLS]

    def name_at(offset: int) -> str:
        start = sections[names_section][1] + offset
        return image[start : image.index(0, start)].decode()

    too_new = {}
    for library in _chain(image, by_type[_VERSION_NEEDS][1]):
        for need in _chain(image, library + struct.unpack_from("<8xI", image, library)[0]):
            number, name = struct.unpack_from("<6xHI", image, need)
            version = re.match(r"GLIBC_(\d+)\.(\d+)", name_at(name))
            if version and tuple(map(int, version.groups())) > FLOOR:
                too_new[number] = version[0]
                struct.pack_into("<H", image, need + 4, _WEAK_NEED)

    for index in range(symbols_size // _SYMBOL_SIZE):
        symbol, its_version = (
            symbols + _SYMBOL_SIZE * index,
            by_type[_SYMBOL_VERSIONS][1] + 2 * index,
        )
        if needed := too_new.get(struct.unpack_from("<H", image, its_version)[0]):
            name = name_at(struct.unpack_from("<I", image, symbol)[0])
            if name in NEVER_CALLED:
                image[symbol + 4] = _WEAK_FUNCTION
            elif name not in SAME_IN_OLD_VERSIONS:
                raise BuildError(f"{file} needs {name} from {needed}")
            struct.pack_into("<H", image, its_version, _ANY_VERSION)
    file.write_bytes(image)
