"""Choosing a device, caching per device, C types, memory pools and test helpers."""

import functools
import os
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from _kernhost import driver_key

from ._driver.devices import Context, Device
from ._driver.session import current_session
from ._tools.c_types import (
    Argument,
    ScalarArg,
    VectorArg,
    dtype_to_ctype,
    get_arg_type,
    get_or_register_dtype,
    parse_c_arg,
    register_dtype,
)
from ._tools.occupancy import DeviceData, OccupancyRecord
from ._tools.pools import (
    DebugMemoryPool,
    DeviceMemoryPool,
    PageLockedAllocator,
    PageLockedMemoryPool,
    PooledDeviceAllocation,
    PooledHostAllocation,
    bitlog2,
)

__all__ = [
    "Argument",
    "DebugMemoryPool",
    "DeviceData",
    "DeviceMemoryPool",
    "OccupancyRecord",
    "PageLockedAllocator",
    "PageLockedMemoryPool",
    "PooledDeviceAllocation",
    "PooledHostAllocation",
    "ScalarArg",
    "VectorArg",
    "bitlog2",
    "clear_context_caches",
    "context_dependent_memoize",
    "dtype_to_ctype",
    "get_arg_type",
    "get_default_device",
    "get_or_register_dtype",
    "init_cuda_context_fixture",
    "make_default_context",
    "mark_cuda_test",
    "parse_c_arg",
    "register_dtype",
]

_caches: list[dict[Hashable, Any]] = []


def _preferred_ordinal() -> int | None:
    text = os.environ.get("CUDA_DEVICE")
    if text is None:
        try:
            text = Path("~/.cuda_device").expanduser().read_text()
        except (OSError, RuntimeError):  # No such file, or no home folder.
            return None
    try:
        return int(text)
    except ValueError:
        raise TypeError(f"CUDA_DEVICE or ~/.cuda_device must be a number, not {text!r}") from None


def get_default_device(default: int | None = None) -> Device:
    """The GPU that CUDA_DEVICE or ~/.cuda_device names, else `default`, else kernhost's device."""
    session = current_session()
    ordinal = _preferred_ordinal() if session.on_gpu else 0
    if ordinal is None:
        ordinal = session.ordinal if default is None else default
    return Device(ordinal)


def make_default_context(ctx_maker: Callable[[Device], Context] | None = None) -> Context:
    """A context on the default device, already pushed."""
    return (ctx_maker or Device.make_context)(get_default_device())


def context_dependent_memoize[**P, R](func: Callable[P, R]) -> Callable[P, R]:
    """Remembers the function's results for each device, whose contexts are all one."""
    cache: dict[Hashable, R] = {}
    _caches.append(cache)

    @functools.wraps(func)
    def remembered(*args: P.args, **kwargs: P.kwargs) -> R:
        key = driver_key(), args, frozenset(kwargs.items()) if kwargs else None
        try:
            return cache[key]
        except KeyError:
            pass
        return cache.setdefault(key, func(*args, **kwargs))

    return remembered


def clear_context_caches() -> None:
    for cache in _caches:
        cache.clear()


@contextmanager
def _test_context() -> Iterator[Context]:
    context = make_default_context()
    try:
        yield context
    finally:
        context.detach()


def init_cuda_context_fixture() -> Iterator[Context]:
    """The body of a pytest fixture that gives each test a context."""
    with _test_context() as context:
        yield context


def mark_cuda_test[**P, R](inner_f: Callable[P, R]) -> Callable[P, R]:
    """Gives a test a context, and pytest's `cuda` mark."""
    import pytest  # Slow to import, and only tests come here.

    marked: Callable[P, R] = pytest.mark.cuda(_test_context()(inner_f))
    return marked
