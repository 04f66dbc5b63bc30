"""`doctor --self-test`: the shipped kernels, the decoders and the model back ends."""

import time
from collections.abc import Callable, Iterator
from functools import partial

from ..findings import Finding
from ..isolation import CheckError, isolated
from . import decoders, kernels, models

# A Nano needs many minutes to build a TensorRT engine.
_PATIENCE_SECONDS = 1800


def _run(name: str, test: Callable[[], str]) -> Finding:
    started = time.monotonic()
    try:
        detail = isolated(test, _PATIENCE_SECONDS)
    except CheckError as failure:
        return Finding(name, "failed", str(failure).strip())
    return Finding(name, "ok", f"{detail} ({time.monotonic() - started:.1f} s)")


def self_test(installed: set[str]) -> Iterator[Finding]:
    """`installed` names the checks that have passed."""
    for name, test in kernels.TESTS.items():
        yield _run(f"test {name}", test)
    for name, clip in decoders.CLIP_NAMES.items():
        yield _run(f"test {name}", partial(decoders.check, clip))
    yield _run("test default model", models.check)
    for name, setting in models.back_ends(installed).items():
        yield _run(f"test {name}", partial(models.check, setting))
