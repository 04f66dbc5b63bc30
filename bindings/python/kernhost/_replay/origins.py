"""Tells whose code something is, and which built-in functions give a new answer each time."""

import sys
from types import BuiltinFunctionType, ModuleType

# These refuse by themselves whatever would freeze in a recording.
OUR_PACKAGES = frozenset({"kernhost", "_kernhost", "pycuda", "skcuda"})
# Their functions' results depend on their arguments alone, but for those listed below.
KNOWN_PACKAGES = OUR_PACKAGES | sys.stdlib_module_names | {"numpy"}

_OUTWARD_MODULES = frozenset(
    {"time", "_random", "_uuid", "posix", "fcntl", "resource", "select", "_socket", "_ssl"}
    | {"_posixsubprocess", "_multiprocessing", "_queue", "_sqlite3", "_contextvars"}
)
_OUTWARD_FUNCTIONS = frozenset(
    {"now", "utcnow", "today", "input", "locked", "read", "readinto", "readline", "readlines"}
)
_HARMLESS_FUNCTIONS = frozenset({"sleep", "fspath", "_path_normpath", "getpid", "write", "close"})


def package_of(module_name: object) -> str:
    return str(module_name).partition(".")[0]


def _module_of(function: BuiltinFunctionType) -> str:
    owner = function.__self__
    if function.__module__ or owner is None:
        return function.__module__ or "builtins"
    if isinstance(owner, ModuleType):
        return owner.__name__
    kind = owner if isinstance(owner, type) else type(owner)
    return next((each for each in kind.__mro__ if function.__name__ in vars(each)), type).__module__


def may_answer_anew(function: BuiltinFunctionType) -> bool:
    """True for the clock, chance and the world outside, and for libraries that we do not know."""
    package, name = package_of(_module_of(function)), function.__name__
    if package not in KNOWN_PACKAGES:
        return True
    if package in OUR_PACKAGES or package == "numpy":
        return False  # A survey finds NumPy's random generators.
    return name in _OUTWARD_FUNCTIONS or (
        package in _OUTWARD_MODULES and name not in _HARMLESS_FUNCTIONS
    )
