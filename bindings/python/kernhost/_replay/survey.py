"""Walks from a stage's code and arguments to all the Python values that it can read."""

import functools
import gc
import io
import sys
from collections import deque
from collections.abc import Buffer, Callable
from types import (
    BuiltinFunctionType,
    CellType,
    CodeType,
    FunctionType,
    MethodType,
    ModuleType,
    SimpleNamespace,
)
from typing import Any

from _kernhost import Array

from .._stage import Stage
from .._state import State
from . import facts
from .facts import ATOMS, Contents, Fact, Recheck
from .names import names_in
from .origins import KNOWN_PACKAGES, OUR_PACKAGES, may_answer_anew, package_of

Namespace = dict[str, Any]

_MOST_VALUES = 200_000
_MISSING = object()
# Code that has one of these may read any name at all.
_REFLECTION = frozenset(
    {"getattr", "vars", "globals", "eval", "exec", "__dict__", "attrgetter", "asdict", "astuple"}
)
# What these hold never changes, or changes along with a dict that they hold.
_FIXED = (
    *(tuple, frozenset, MethodType, BuiltinFunctionType, staticmethod, classmethod, property),
    *(functools.partial, type(functools.cache(len))),
)
# Their objects change only in ways that give a kernel no other value.
_INERT_PACKAGES = ("numpy", "logging", "pathlib", "typing", "re")


def _is_numpys(kind: type, *names: str) -> bool:
    numpy = sys.modules.get("numpy")
    return any(issubclass(kind, getattr(numpy, name, ())) for name in names)


def _is_tally(value: object) -> bool:
    """Whether adding to the value, or replacing it, is sure to give the device no work."""
    if isinstance(value, list | tuple | set | deque | dict):
        held = facts.referents(value)
        is_known = package_of(type(value).__module__) in KNOWN_PACKAGES
        return is_known and not any(isinstance(each, Array) for each in held)
    kind = type(value)
    return value is _MISSING or kind in ATOMS or _is_numpys(kind, "ndarray", "generic")


def _is_private_memory(buffer: Any) -> bool:
    """False for memory that another process or a library's own thread may write."""
    while _is_numpys(type(buffer), "ndarray", "void") and buffer.base is not None:
        buffer = buffer.base
    return (
        _is_numpys(type(buffer), "ndarray", "void")
        or type(buffer).__name__ in ("bytes", "bytearray", "array")
        or bool(getattr(buffer, "_b_needsfree_", False))  # As ctypes says it.
    )


def _has_hidden_state(value: Any) -> bool:
    kind = type(value)
    if issubclass(kind, io.IOBase):
        return not value.closed and value.readable()
    if issubclass(kind, functools.partial) and isinstance(value.func, BuiltinFunctionType):
        return may_answer_anew(value.func)
    if hasattr(kind, "__next__"):
        return not isinstance(kind.__next__, FunctionType)
    is_random = str(kind.__module__).startswith("numpy.random") and not callable(value)
    return is_random or any(each.__name__ == "CFuncPtr" for each in kind.__mro__)


class Survey:
    """Facts about the values that some code can reach, each taken when it is first met.

    In modules, classes and a script's own objects, only the names in the code are followed. With
    `skips_tallies`, so are only those whose value is used. A function's code counts once it is
    given to `add_code`, or at once if its module's name starts with `local_prefix`.
    """

    def __init__(self, *, skips_tallies: bool, local_prefix: str | None = None) -> None:
        self.facts: dict[tuple[int, object], Fact] = {}
        # Why the facts cannot tell all, if they cannot.
        self.gap: str | None = None
        self._skips_tallies, self._local_prefix = skips_tallies, local_prefix
        self._attributes: dict[str, bool] = {}
        self._variables: dict[str, bool] = {}
        self._namespaces: dict[int, Namespace] = {}
        self._cells: list[tuple[str, CellType]] = []
        self._seen: dict[int, object] = {}
        self._waiting: list[tuple[str, object]] = []
        self._room = _MOST_VALUES

    def add_value(self, name: str, value: object) -> None:
        self._waiting.append((name, value))
        self._walk()

    def add_code(self, code: CodeType, script_globals: Namespace) -> None:
        self._read_code(code, script_globals)
        self._walk()

    def _walk(self) -> None:
        while self._waiting:
            name, value = self._waiting.pop()
            if id(value) not in self._seen:
                self._seen[id(value)] = value
                self._visit(name, value)

    def _follow(self, name: str, contents: Contents) -> None:
        self._room -= len(contents)
        if self._room < 0:
            self.gap = f"can reach more than {_MOST_VALUES} values, as through '{name}'"
        else:
            self._waiting += [(name, each) for each in contents if type(each) not in ATOMS]

    def _note(
        self,
        name: str,
        holder: object,
        look: Callable[[Any], Contents],
        recheck: Recheck = Recheck.AFTER_A_DICT_CHANGES,
        key: str | None = None,
    ) -> None:
        place = id(holder), key or look
        if place not in self.facts:
            fact = self.facts[place] = Fact(holder, look, look(holder), recheck, name)
            self._follow(name, fact.contents)

    def _read_code(self, code: CodeType, script_globals: Namespace) -> None:
        variables, attributes, imports = names_in(code)
        for name, is_used in variables.items():
            if name not in code.co_freevars + code.co_cellvars:
                self._note_entry(script_globals, name, is_used)
        for name in imports:
            for module in (name, package_of(name)):
                self._note_entry(sys.modules, module, True)
                self._note_entry(sys.modules, f"{script_globals.get('__package__')}.{module}", True)
        if not _REFLECTION.isdisjoint([*variables, *attributes]):
            attributes = attributes | {"*": True}
            self._namespaces[id(script_globals)] = script_globals
        for known, found in ((self._variables, variables), (self._attributes, attributes)):
            known.update({name: used or known.get(name, False) for name, used in found.items()})
        for namespace in list(self._namespaces.values()):
            self._note_attributes(namespace)
        for name, cell in self._cells:
            self._note_cell(name, cell)

    def _note_entry(self, namespace: Namespace, name: str, is_used: bool) -> None:
        if is_used or not (self._skips_tallies and _is_tally(namespace.get(name, _MISSING))):
            self._note(name, namespace, lambda held: (held.get(name, _MISSING),), key=name)

    def _note_cell(self, name: str, cell: CellType) -> None:
        if name not in self._variables:
            return
        is_tally = not self._variables[name] and all(map(_is_tally, facts.referents(cell)))
        if not (self._skips_tallies and is_tally):
            self._note(name, cell, facts.referents, Recheck.AFTER_PYTHON_RUNS)

    def _note_attributes(self, namespace: Namespace) -> None:
        is_library = package_of(namespace.get("__name__")) in KNOWN_PACKAGES
        takes_all = "*" in self._attributes and not is_library
        for name in list(namespace):
            if takes_all and not str(name).startswith("__"):
                self._note_entry(namespace, name, True)
            elif name in self._attributes:
                self._note_entry(namespace, name, self._attributes[name])

    def _add_namespace(self, name: str, namespace: Namespace) -> None:
        self._namespaces[id(namespace)] = namespace
        self._note(name, namespace, facts.size)  # An attribute may be added.
        self._note_attributes(namespace)

    def _visit(self, name: str, value: Any) -> None:
        kind = type(value)
        if issubclass(kind, ModuleType):
            if package_of(vars(value).get("__name__")) not in OUR_PACKAGES:
                self._add_namespace(name, vars(value))
        elif issubclass(kind, type):
            self._visit_class(name, value)
        elif kind is FunctionType:
            self._visit_function(name, value)
        elif kind is State:
            self._note(name, value, facts.items_but_arrays)
        elif _has_hidden_state(value):
            self.gap = f"uses '{name}', which holds a {kind.__name__}"
        elif _is_numpys(kind, "ndarray", "void"):
            is_private = _is_private_memory(value)
            if value.flags.writeable or value.base is not None:
                recheck = Recheck.AFTER_PYTHON_RUNS if is_private else Recheck.ALWAYS
                self._note(name, value, facts.array_values, recheck)
        elif kind is Stage:
            self._follow(name, (value.function,))
            self._add_namespace(name, vars(value))
        elif package_of(kind.__module__) in OUR_PACKAGES:
            # Their size is not noted, since they add attributes of their own as they are used.
            if attributes := facts.own_attributes(value):
                self._namespaces[id(attributes)] = attributes
                self._note_attributes(attributes)
        elif package_of(kind.__module__) not in _INERT_PACKAGES and not issubclass(kind, io.IOBase):
            self._visit_object(name, value)

    def _visit_class(self, name: str, kind: type) -> None:
        if package_of(kind.__module__) in KNOWN_PACKAGES:
            return
        (namespace,) = gc.get_referents(vars(kind))  # The dict behind the read-only view.
        self._add_namespace(name, namespace)
        methods = [each for each in namespace.values() if type(each) is FunctionType]
        self._follow(name, (*kind.__bases__, *methods))

    def _visit_function(self, name: str, function: FunctionType) -> None:
        self._follow(name, (vars(function).get("__wrapped__"),))
        module = str(function.__globals__.get("__name__"))
        if package_of(module) in KNOWN_PACKAGES:
            return
        self._add_namespace(name, vars(function))
        self._follow(name, (function.__defaults__, function.__kwdefaults__))
        for variable, cell in zip(
            function.__code__.co_freevars, function.__closure__ or (), strict=True
        ):
            self._cells.append((variable, cell))
            self._note_cell(variable, cell)
        if self._local_prefix and module.startswith(self._local_prefix):
            codes = [function.__code__]
            for code in codes:
                codes += [each for each in code.co_consts if isinstance(each, CodeType)]
                self._read_code(code, function.__globals__)

    def _visit_object(self, name: str, value: Any) -> None:
        kind = type(value)
        self._follow(name, (kind,))
        if (attributes := facts.own_attributes(value)) is not None:
            # A library's methods are not surveyed, and may read any attribute.
            bases = [each for each in kind.__mro__ if each not in (object, SimpleNamespace)]
            if any(package_of(each.__module__) in KNOWN_PACKAGES for each in bases):
                self._follow(name, (attributes,))
            else:
                self._add_namespace(name, attributes)

        if issubclass(kind, dict):
            self._note(name, value, facts.items)
        elif issubclass(kind, _FIXED):
            self._follow(name, facts.referents(value))
        elif issubclass(kind, Buffer):
            recheck = Recheck.AFTER_PYTHON_RUNS if _is_private_memory(value) else Recheck.ALWAYS
            self._note(name, value, facts.buffer_bytes, recheck)
        elif issubclass(kind, list | set | deque) or facts.referents(value):
            self._note(name, value, facts.referents, Recheck.AFTER_PYTHON_RUNS)
