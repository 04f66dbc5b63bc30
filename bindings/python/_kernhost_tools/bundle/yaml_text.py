"""Writes a pipeline file from the form in which the host reads one: every scalar is a string."""

import json
import re
from typing import Any

_PLAIN = re.compile(r"(?!(null|Null|NULL)$)-?[\w./][\w./+-]*", re.ASCII)


def _inline(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_inline, value))}]"
    if isinstance(value, dict):
        return f"{{{', '.join(f'{_inline(key)}: {_inline(item)}' for key, item in value.items())}}}"
    if isinstance(value, str) and _PLAIN.fullmatch(value):
        return value
    return json.dumps(value, ensure_ascii=False)


def _lines(mapping: dict[str, Any]) -> list[str]:
    lines = []
    for key, value in mapping.items():
        if key not in ("sources", "stages", "outputs") or not isinstance(value, list) or not value:
            lines.append(f"{_inline(key)}: {_inline(value)}")
            continue
        lines.append(f"{key}:")
        for item in value:
            first, *rest = _lines(item) if isinstance(item, dict) and item else [_inline(item)]
            lines += [f"  - {first}", *(f"    {line}" for line in rest)]
    return lines


def yaml_text(document: dict[str, Any]) -> str:
    return "\n".join(_lines(document)) + "\n"
