"""Runs clang-format, clang-tidy, ruff and mypy. Start it as `./dev lint [--fix] [PATH...]`."""

import argparse
import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from layers import upward_includes

ROOT = Path(__file__).resolve().parents[1]
C_FAMILY = {".c", ".h", ".cc", ".cpp", ".hpp", ".cu", ".cuh"}
PYTHON = {".py", ".pyi"}
INCLUDE = re.compile(r'^\s*#\s*include\s*[<"]([^>"]+)[>"]', re.MULTILINE)
# For C++ that CMake does not build, such as samples that a test compiles.
DEFAULT_FLAGS = ["-std=c++20", f"-I{ROOT}/host", f"-I{ROOT}/host/include"]


def source_files(paths: Sequence[Path]) -> list[Path]:
    """The files at or under the paths, relative to the repository."""
    found = {path for path in paths if path.is_file()}
    for path in paths:
        for folder, subfolders, names in path.walk():
            skipped = {"build", "shared"} if folder == ROOT else set()
            subfolders[:] = [name for name in subfolders if name[0] != "." and name not in skipped]
            found.update(folder / name for name in names)
    return sorted(file.relative_to(ROOT) for file in found)


def passes(command: Sequence[str], files: Sequence[Path]) -> bool:
    return not files or subprocess.run([*command, *files], check=False).returncode == 0


class ClangTidy:
    """Remembers each clean result under a hash of all that it depends on, for every clone."""

    def __init__(self, toolchain: Path, cache: Path) -> None:
        self._cache = cache
        cache.mkdir(exist_ok=True)
        commands = json.loads((ROOT / "build/compile_commands.json").read_text())
        self._commands = {Path(entry["file"]): entry["command"] for entry in commands}
        triple = f"{os.uname().machine}-conda-linux-gnu"
        (gcc,) = toolchain.glob(f"lib/gcc/{triple}/*")
        self._toolchain_flags = [
            f"--target={triple}",
            f"--sysroot={toolchain / triple / 'sysroot'}",
            "-nostdinc++",
            f"-isystem{gcc}/include/c++",
            f"-isystem{gcc}/include/c++/{triple}",
            f"-idirafter{gcc}/include",
            "-U__SSE2__",  # Clang cannot read GCC's vector headers, and has none of its own.
            "-w",  # Compiler warnings are the build's business.
        ]

    def check_all(self, files: Sequence[Path]) -> bool:
        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            results = list(pool.map(self._check, files))
        return all(results)

    def _check(self, name: Path) -> bool:
        file = ROOT / name
        flags = self._flags(file)
        clean = self._cache / self._key(file, flags)
        if clean.exists():
            return True
        command = ["clang-tidy", "--quiet", str(file), "--", *flags]
        result = subprocess.run(command, capture_output=True, text=True, check=False)
        if result.returncode != 0:
            print(result.stdout or result.stderr, end="", flush=True)
        elif clean.name == self._key(file, flags):  # It may have been edited in the meantime.
            clean.touch()
        return result.returncode == 0

    def _flags(self, file: Path) -> list[str]:
        if file not in self._commands:
            return DEFAULT_FLAGS + self._toolchain_flags
        words = shlex.split(self._commands[file])
        flags = [word for word in words[1 : words.index("-o")] if not word.startswith(("-f", "-W"))]
        return flags + self._toolchain_flags

    def _key(self, file: Path, flags: Sequence[str]) -> str:
        folders = [Path(flag[2:]) for flag in flags if flag.startswith("-I")]
        inputs = set(_included(file, folders, set()))
        settings = {folder / ".clang-tidy" for path in inputs for folder in path.parents}
        inputs |= {path for path in settings if path.is_relative_to(ROOT) and path.exists()}
        parts = [*flags, *(f"{path}\0{path.read_text()}" for path in sorted(inputs))]
        return hashlib.sha256("\0".join(parts).replace(str(ROOT), "").encode()).hexdigest()


def _included(file: Path, folders: Sequence[Path], seen: set[Path]) -> Iterator[Path]:
    """The file and the project's headers that it may include; the toolchain's never change."""
    seen.add(file)
    yield file
    for name in INCLUDE.findall(file.read_text()):
        for folder in (file.parent, *folders):
            header = (folder / name).resolve()
            if header not in seen and header.is_relative_to(ROOT) and header.is_file():
                yield from _included(header, folders, seen)


def mypy_passes(files: Sequence[Path], toolchain: Path) -> bool:
    """One run for each folder of scripts or packages, since scripts may share a name."""
    groups: defaultdict[Path, list[Path]] = defaultdict(list)
    for file in files:
        # A stub stands in for its module; mypy refuses to be given both.
        if file.parts[0] != "tests" and not file.with_name(file.name + "i").exists():
            groups[next(up for up in file.parents if not any(up.glob("__init__.py*")))].append(file)
    wheels = f"{toolchain}/wheels/bundled:{toolchain}/wheels/tests"
    command = ["env", f"PYTHONPATH={wheels}", "PYTHONDONTWRITEBYTECODE=1", "mypy"]
    command += ["--no-error-summary", "--cache-dir=build/lint/mypy"]
    results = [passes(command, group) for group in groups.values()]
    return all(results)


def layers_pass(files: Sequence[Path]) -> bool:
    messages = list(upward_includes(files, Path("build/layers.txt")))
    for message in messages:
        print(message)
    return not messages


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev lint", description=__doc__)
    parser.add_argument("--fix", action="store_true", help="format, and apply ruff's safe fixes")
    parser.add_argument("paths", nargs="*", type=Path, default=[ROOT], metavar="PATH")
    options = parser.parse_args()
    paths = [path.resolve() for path in options.paths]
    for path in paths:
        if not (path.exists() and path.is_relative_to(ROOT)):
            parser.error(f"{path} is not in the repository")
    os.chdir(ROOT)
    toolchain = Path(os.environ["KERNHOST_TOOLCHAIN"])
    tidy = ClangTidy(toolchain, Path(os.environ["KERNHOST_DEV_CACHE"]) / "clang-tidy")
    files = source_files(paths)
    c_family = [file for file in files if file.suffix in C_FAMILY]
    python = [file for file in files if file.suffix in PYTHON]

    fix: bool = options.fix
    results = {
        "clang-format": passes(["clang-format", "--Werror", "-i" if fix else "-n"], c_family),
        "ruff format": passes(["ruff", "format", "-q", *([] if fix else ["--diff"])], python),
        "ruff check": passes(["ruff", "check", "-q", "--fix" if fix else "--no-fix"], python),
        "layers": layers_pass(c_family),
        "mypy": mypy_passes(python, toolchain),
        "clang-tidy": tidy.check_all([file for file in files if file.suffix == ".cpp"]),
    }
    if failed := [name for name, passed in results.items() if not passed]:
        sys.exit(f"lint: failed: {', '.join(failed)}")
    print(f"lint: {len(c_family) + len(python)} files are clean")


if __name__ == "__main__":
    main()
