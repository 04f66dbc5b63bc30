"""Watches a static stage while it is recorded, and says what its recording rests on."""

import functools
import os
import sys
from collections.abc import Callable, Iterable
from types import BuiltinFunctionType, CodeType, FrameType
from typing import Any

from .._stage import Stage
from .facts import Fact, Recheck, same
from .origins import KNOWN_PACKAGES, OUR_PACKAGES, may_answer_anew, package_of
from .survey import Namespace, Survey

# Whatever these do, such as reading the clock or a file, gives a kernel no changing value.
_UNWATCHED_PACKAGES = OUR_PACKAGES | {"importlib", "_frozen_importlib", "logging", "warnings"}
_UNWATCHED_FUNCTIONS = ("__dlpack__", "__dlpack_device__", "__cuda_array_interface__")


class Premises:
    """The facts that must stay true for a recording to be replayed.

    `flaw` says why the recording is good for its own batch only, or is None.
    """

    def __init__(self, facts: list[Fact], flaw: str | None) -> None:
        self._facts = [] if flaw else facts
        self.flaw = flaw
        self.dicts = [fact.holder for fact in self._facts if isinstance(fact.holder, dict)]
        self._recheck = max((fact.recheck for fact in facts), default=Recheck.AFTER_A_DICT_CHANGES)

    def check(self) -> tuple[str | None, int]:
        """What has changed, or None; and when to ask again."""
        changed = next((fact for fact in self._facts if not fact.is_true()), None)
        # The host knows when it runs Python itself, but not when a thread or a test does.
        has_company = len(sys._current_frames()) > 1 or sys._getframe().f_back is not None
        is_unseen = has_company and self._recheck == Recheck.AFTER_PYTHON_RUNS
        return (
            changed and f"reads '{changed.name}', which keeps changing",
            Recheck.ALWAYS if is_unseen else self._recheck,
        )


def _audit(event: str, arguments: tuple[Any, ...]) -> None:
    if event == "open" and arguments[2] & os.O_ACCMODE != os.O_WRONLY:
        watch = getattr(sys.getprofile(), "__self__", None)
        if isinstance(watch, Watch):
            watch.note_flaw(f"reads the file {arguments[0]}")


@functools.cache
def _hear_of_opened_files() -> None:
    sys.addaudithook(_audit)


class Watch:
    """One recording of one stage."""

    def __init__(self) -> None:
        _hear_of_opened_files()
        self._before = Survey(skips_tallies=False)
        self._values: list[tuple[str, object]] = []
        self._codes: dict[tuple[CodeType, int], Namespace] = {}
        self._flaw: str | None = None
        self._unwatched: FrameType | None = None

    def add_value(self, name: str, value: object) -> None:
        """Call it before the stage gets the value."""
        self._values.append((name, value))
        self._before.add_value(name, value)

    def call(self, function: Callable[..., None], frame: object, params: dict[str, Any]) -> None:
        for name, value in [("the stage", function), *params.items()]:
            self.add_value(name, value)
        profiler = sys.getprofile()
        sys.setprofile(self._on_event)
        try:
            function(frame, **params)
        finally:
            sys.setprofile(profiler)

    def note_flaw(self, flaw: str) -> None:
        if self._unwatched is None:
            self._flaw = self._flaw or flaw

    def _on_event(self, frame: FrameType, event: str, argument: object) -> None:
        if self._unwatched is not None:
            if event == "return" and frame is self._unwatched:
                self._unwatched = None
        elif event == "call":
            self._enter(frame)
        elif event == "c_call" and isinstance(argument, BuiltinFunctionType):  # noqa: SIM102
            if may_answer_anew(argument):
                self.note_flaw(f"calls {argument.__qualname__}()")

    def _enter(self, frame: FrameType) -> None:
        code, package = frame.f_code, package_of(frame.f_globals.get("__name__"))
        if package in _UNWATCHED_PACKAGES or code.co_name in _UNWATCHED_FUNCTIONS:
            if code is not Stage.__call__.__code__:
                self._unwatched = frame
        elif code is os.getenv.__code__:
            self.add_value("os.environ", os.environ)
        elif package not in KNOWN_PACKAGES and (code, id(frame.f_globals)) not in self._codes:
            self._codes[code, id(frame.f_globals)] = frame.f_globals
            self._before.add_code(code, frame.f_globals)

    def premises(self, other_stages: Iterable[object], local_prefix: str) -> Premises:
        """Call it once the stage has returned. `other_stages` are their functions and values."""
        after = Survey(skips_tallies=True)
        for name, value in self._values:
            after.add_value(name, value)
        for (code, _), script_globals in self._codes.items():
            after.add_code(code, script_globals)
        before, facts, gap = self._before.facts, after.facts, after.gap or self._before.gap

        # What this stage only writes still matters if another stage reads it.
        if written := before.keys() - facts.keys():
            theirs = Survey(skips_tallies=True, local_prefix=local_prefix)
            theirs.add_value("another stage", tuple(other_stages))
            facts |= {place: theirs.facts[place] for place in written & theirs.facts.keys()}

        changed = (
            f"changes '{old.name}', which a stage reads"
            for place, old in before.items()
            if place in facts and not same(old.contents, facts[place].contents)
        )
        return Premises(list(facts.values()), self._flaw or gap or next(changed, None))
