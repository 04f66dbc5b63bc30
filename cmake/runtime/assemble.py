"""Assembles BUILD/runtime and packs it into one file. Run by cmake/runtime.cmake."""

import argparse
import fcntl
import hashlib
import py_compile
import shutil
import subprocess
import sys
from pathlib import Path

from elf import BuildError, ElfTools
from portability import check_portable
from third_party import SITE_PACKAGES, ThirdParty
from trees import compile_bytecode, copy_tree, mirror

SIZE_LIMIT = 45_000_000
SLOW_LEVEL = "19"
FAST_LEVEL = "6"
SOURCE = Path(__file__).resolve().parents[2]
# Besides the toolchain and the libraries, whose folders are named after their recipes.
THIRD_PARTY_INPUTS = (
    "cmake/runtime/elf.py",
    "cmake/runtime/glibc_floor.py",
    "cmake/runtime/third_party.py",
    "cmake/runtime/trees.py",
    "host/payload/archive.hpp",
    "host/payload/pack.cpp",
)


def cached_third_party(third_party: ThirdParty, packer: Path, cache: Path) -> Path:
    """A folder with `tree` and `archive`, made once: compressing it well takes a minute."""
    key = hashlib.sha256(str(third_party).replace(str(cache), "").encode())
    key.update(SLOW_LEVEL.encode())
    for name in THIRD_PARTY_INPUTS:
        key.update((SOURCE / name).read_bytes())
    folder = cache / f"third-party-{key.hexdigest()[:12]}"
    with (cache / "third-party.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            print(f"Packing Python and the libraries in {folder} (once)", flush=True)
            partial = cache / "third-party.partial"
            shutil.rmtree(partial, ignore_errors=True)
            third_party.lay_out(partial / "tree")
            command = [packer, "archive", partial / "archive", partial / "tree", SLOW_LEVEL]
            subprocess.run([str(word) for word in command], check=True)
            partial.rename(folder)
    return folder


def lay_out_own_part(options: argparse.Namespace, elf: ElfTools, root: Path) -> None:
    elf.install(options.library, root / "lib/libkernhost.so", "$ORIGIN/../bundled/lib")
    elf.install(options.python, root / "bundled/bin/python3", None)
    for adapter in options.adapter:
        elf.install(adapter, root / "lib/tensorrt" / adapter.name, None)
    for entry in options.folder:
        source, target = entry.split("=")
        copy_tree(SOURCE / source, root / target.replace("SITE", SITE_PACKAGES), [".*"])
    compile_bytecode(root / SITE_PACKAGES, root)


def assemble(options: argparse.Namespace) -> None:
    elf = ElfTools(options.tool_prefix)
    third_party = ThirdParty(
        options.toolchain, options.libraries, options.ffmpeg, options.from_source, elf
    )
    cached = cached_third_party(third_party, options.packer, options.cache)

    work = options.build / "packing"
    shutil.rmtree(work, ignore_errors=True)
    lay_out_own_part(options, elf, work / "tree")
    elf.check_self_contained(work / "tree", cached / "tree/bundled/lib")
    elf.install(options.launcher, work / "launcher", None)
    if needed := elf.needed(work / "launcher"):
        raise BuildError(f"the launcher may need only glibc, but needs {', '.join(needed)}")

    for tree in (cached / "tree", work):
        check_portable(elf, tree, like=work / "launcher")

    file = work / "kernhost"
    archives = [cached / "archive", work / "archive"]
    subprocess.run([options.packer, "archive", archives[1], work / "tree", FAST_LEVEL], check=True)
    subprocess.run([options.packer, "join", file, work / "launcher", *archives], check=True)
    size = file.stat().st_size
    if size > SIZE_LIMIT:
        raise BuildError(f"the file has {size:,} bytes, over the limit of {SIZE_LIMIT:,}")
    mirror([cached / "tree", work / "tree"], options.build / "runtime")
    file.chmod(0o755)
    file.replace(options.output)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    paths = "output build cache toolchain libraries ffmpeg library launcher python packer"
    for name in paths.split():
        parser.add_argument(f"--{name}", type=Path, required=True)
    parser.add_argument("--from-source", type=Path)
    parser.add_argument("--adapter", type=Path, action="append", default=[])
    parser.add_argument("--tool-prefix", required=True)
    parser.add_argument(
        "--folder",
        action="append",
        metavar="SOURCE=TARGET",
        help="a folder of the repository and its place in the runtime; SITE is site-packages",
    )
    try:
        assemble(parser.parse_args())
    except (BuildError, py_compile.PyCompileError) as failure:
        sys.exit(f"error: {failure}")


if __name__ == "__main__":
    main()
