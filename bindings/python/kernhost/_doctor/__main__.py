"""Runs the checks in order, and prints each as it ends."""

import argparse
import dataclasses
import json
import sys
import textwrap
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from _kernhost import LibrarySearch

from .._nvidia_libraries import CUBLAS, CUFFT, CURAND, CUSOLVER
from . import libraries, system
from .findings import Finding
from .isolation import CheckError, isolated
from .vector_addition import vector_addition


def attempt(name: str, check: Callable[..., Finding], *arguments: object) -> Finding:
    try:
        return isolated(partial(check, *arguments))
    except CheckError as failure:
        return Finding(name, "failed", str(failure))


def examine(root: Path) -> Iterator[Finding]:
    """The last finding is the vector addition's."""
    search = LibrarySearch(root)
    yield from system.board(root)
    yield from system.permissions(root)
    yield (driver := attempt("driver", libraries.driver, root))
    gpu = None
    if driver.status == "ok":
        try:
            gpu = isolated(partial(libraries.find_gpu, search))
            yield Finding("GPU", "ok", f"cuda:{gpu.ordinal}, {gpu.name}, sm_{gpu.architecture}")
        except CheckError as failure:
            yield Finding("GPU", "failed", str(failure))
    yield from system.toolkits(root)
    yield attempt("NVRTC", libraries.nvrtc, search, gpu)
    for library in (CUBLAS, CUFFT, CUSOLVER, CURAND):
        yield attempt(library.title, libraries.math_library, search, library, gpu)
    yield attempt("FFmpeg", libraries.ffmpeg)
    yield attempt("NVDEC", libraries.nvdec, search)
    yield attempt("NVENC", libraries.nvenc, search)
    yield attempt("ONNX Runtime CPU", libraries.onnx_runtime, search, False)
    yield attempt("ONNX Runtime GPU", libraries.onnx_runtime, search, True)
    yield attempt("TensorRT", libraries.tensorrt, search)
    yield attempt("C++ compiler", libraries.cpp_compiler)
    yield from system.python_environments(root)
    yield attempt("vector addition", vector_addition)


def main() -> int:
    parser = argparse.ArgumentParser()
    parser.add_argument("--json", action="store_true")
    parser.add_argument("--root", type=Path, default="/", help='stands in for "/" in tests')
    options = parser.parse_args()

    searched = LibrarySearch(options.root).folders()
    findings = []
    for finding in examine(options.root):
        findings.append(finding)
        if not options.json:
            print(finding, flush=True)
    passed = findings[-1].status == "ok"
    if options.json:
        checks = [dataclasses.asdict(finding) for finding in findings]
        print(json.dumps({"ok": passed, "checks": checks, "searched": searched}, indent=2))
    else:
        print("\nLibraries were looked for in:")
        print(textwrap.indent("\n".join(searched) or "(none of the usual folders exists)", "  "))
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
