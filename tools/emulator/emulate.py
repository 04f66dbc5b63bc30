"""Runs an aarch64 program under qemu-user, as on a Jetson Nano's processor."""

import argparse
import fcntl
import hashlib
import json
import os
import shutil
import subprocess
from pathlib import Path

TRIPLE = "aarch64-conda-linux-gnu"
PROCESSOR = "cortex-a57"
"""ARMv8.0, so that any later instruction is a fault."""
GLIBC_VERSIONS = ("2.17", "2.28")
REENTER = Path(__file__).with_name("reenter.c")


class Emulator:
    """qemu with a root folder that holds glibc and nothing else. Needs ./dev's environment."""

    def __init__(self, glibc: str) -> None:
        compiler = Path(os.environ["KERNHOST_AARCH64"]) / "compiler"
        qemu = Path(os.environ["KERNHOST_EMULATOR"])
        self._tools = f"{compiler}/bin/{TRIPLE}-"
        self._glibc = dict(zip(GLIBC_VERSIONS, (compiler, qemu), strict=True))[glibc]
        recipe = REENTER.read_text() + Path(__file__).read_text() + self._tools
        self._root = qemu / f"root-{glibc}-{hashlib.sha256(recipe.encode()).hexdigest()[:12]}"

        self.command = [f"{qemu}/bin/qemu-execve-aarch64", "-cpu", PROCESSOR, "-L", str(self._root)]
        self._library = self._root / "reenter.so"
        self.command += ["-E", f"LD_PRELOAD={self._library}"]
        # The cpu device's compiler runs natively: it only has to make aarch64 code.
        self.environment = {"KERNHOST_CXX": self._tools + "g++"}
        with (qemu / "roots.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not self._library.exists():
                self._make_root()

    def _make_root(self) -> None:
        shutil.rmtree(self._root, ignore_errors=True)
        self._root.mkdir()
        for name in ("lib", "lib64"):
            (self._root / name).symlink_to(self._glibc / TRIPLE / "sysroot/lib64")
        partial = self._root / "partial"
        words = ",".join(json.dumps(word, ensure_ascii=False) for word in self.command)
        options = ["-shared", "-fPIC", "-O2", "-Wall", "-Werror", f"-DEMULATOR={words}"]
        subprocess.run([self._tools + "gcc", *options, REENTER, "-o", partial], check=True)
        partial.rename(self._library)


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev emulate", description=__doc__)
    parser.add_argument("--glibc", choices=GLIBC_VERSIONS, default=GLIBC_VERSIONS[0])
    parser.add_argument("program")
    parser.add_argument("arguments", nargs=argparse.REMAINDER)
    options = parser.parse_args()
    if not os.access(options.program, os.X_OK):
        parser.error(f"{options.program} is not a program; see ./dev build --arch aarch64")
    emulator = Emulator(options.glibc)
    words = [*emulator.command, options.program, *options.arguments]
    os.execve(words[0], words, emulator.environment | dict(os.environ))


if __name__ == "__main__":
    main()
