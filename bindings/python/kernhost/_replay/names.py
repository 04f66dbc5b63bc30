"""The names that a function's code uses, read from its bytecode."""

import dis
import functools
from collections import defaultdict
from collections.abc import Iterator
from types import CodeType
from typing import NamedTuple

_VARIABLE_LOADS = ("LOAD_GLOBAL", "LOAD_NAME", "LOAD_DEREF")
_VARIABLE_STORES = ("STORE_GLOBAL", "STORE_DEREF")
_ATTRIBUTE_LOADS = ("LOAD_ATTR", "LOAD_SUPER_ATTR", "IMPORT_FROM")
_STORES = (*_VARIABLE_STORES, "STORE_ATTR", "STORE_SUBSCR", "STORE_SLICE")
_COLLECTING_METHODS = ("append", "extend", "add")


class Names(NamedTuple):
    """Each variable and attribute maps to whether its value is used.

    It is not used by `calls += 1`, `seen.append(size)`, `last = size` or `print(calls)`.
    """

    variables: dict[str, bool]
    attributes: dict[str, bool]
    imports: list[str]


def _start(step: dis.Instruction) -> tuple[int, int]:
    where = step.positions or dis.Positions()
    return where.lineno or 0, where.col_offset or 0


def _unused_loads(steps: list[dis.Instruction]) -> Iterator[dis.Instruction]:
    # The steps of `a.b[...] += ...` or of `a.b(...)` all start at the `a`, and those of what is
    # in the brackets start elsewhere.
    chains = defaultdict[tuple[int, int], list[int]](list)
    for at, step in enumerate(steps):
        chains[_start(step)].append(at)
    chains.pop((0, 0), None)
    for places in chains.values():
        chain = [steps[at] for at in places]
        kinds = [step.opname for step in chain]
        if "CALL" not in kinds:
            following = steps[min(places[-1] + 1, len(steps) - 1)]
            feeds_itself = (  # As in `calls = calls + 1`.
                kinds[1:] == ["BINARY_OP"]
                and following.opname in _VARIABLE_STORES
                and following.argval == chain[0].argval
            )
            if feeds_itself or any(kind in _STORES for kind in kinds):
                yield from chain
        elif (
            kinds.count("CALL") == 1 and steps[places[kinds.index("CALL")] + 1].opname == "POP_TOP"
        ):
            call = kinds.index("CALL")
            arguments = steps[places[0] + 1 : places[call]]
            inner_calls = sum(step.opname.startswith("CALL") for step in arguments)
            lengths = sum(
                (step.opname, step.argval) == ("LOAD_GLOBAL", "len") for step in arguments
            )
            if kinds[call - 1] == "LOAD_ATTR" and chain[call - 1].argval in _COLLECTING_METHODS:
                yield from chain
            elif chain[0].argval == "print" and inner_calls == lengths:
                yield from arguments


@functools.lru_cache(maxsize=256)
def names_in(code: CodeType) -> Names:
    steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
    unused = {step.offset for step in _unused_loads(steps)}
    names = Names({}, {}, [])
    for step in steps:
        if step.opname in (*_VARIABLE_LOADS, *_VARIABLE_STORES):
            found = names.variables
        elif step.opname in (*_ATTRIBUTE_LOADS, "STORE_ATTR"):
            found = names.attributes
        else:
            if step.opname == "IMPORT_NAME":
                names.imports.append(step.argval)
            continue
        is_used = step.opname not in _STORES and step.offset not in unused
        found[step.argval] = is_used or found.get(step.argval, False)
    return names
