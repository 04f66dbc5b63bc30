"""An application's calls of a script's functions."""

import json

import _kernhost
from _kernhost import InputError

from ._meta import to_json
from ._stage import Stage
from ._version import Version


def call(version: Version | None, name: str, arguments: bytes) -> bytes:
    """`name` is "STAGE.FUNCTION". The arguments are a JSON array, or an object of keywords."""
    stages = version.stages if version else {}
    stage, dot, function = name.rpartition(".")
    if not dot:
        raise InputError(f"'{name}': write a script's function as STAGE.FUNCTION")
    if stage not in stages:
        hint = _kernhost.suggestion(stage, list(stages))
        raise InputError(f"{name}: there is no script stage '{stage}'{hint}")
    names = stages[stage].script_globals
    known = {
        key: value
        for key, value in names.items()
        if callable(value) and not isinstance(value, Stage | type)
    }
    if function not in known:
        hint = _kernhost.suggestion(function, list(known))
        raise InputError(f"{names['__file__']}: has no function '{function}'{hint}")
    try:
        values = json.loads(arguments)
    except ValueError as error:
        raise InputError(f"{name}: the arguments are not JSON: {error}") from None
    if not isinstance(values, list | dict):
        raise InputError(f"{name}: the arguments are a JSON array or object, as in [{values!r}]")
    result = known[function](*values) if isinstance(values, list) else known[function](**values)
    return to_json(result, f"the result of {name}")
