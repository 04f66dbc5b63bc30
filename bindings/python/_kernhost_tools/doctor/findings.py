"""What a check reports, and how it is printed."""

import textwrap
from dataclasses import dataclass
from typing import Literal

Status = Literal["ok", "absent", "warning", "failed"]


@dataclass(frozen=True)
class Finding:
    """`absent` is for what only some programs need; `failed` for what is there and is broken."""

    name: str
    status: Status
    detail: str = ""
    version: str | None = None
    path: str | None = None
    remedy: str | None = None

    def __str__(self) -> str:
        summary = "  ".join(filter(None, [self.version, self.path]))
        text = "\n".join(filter(None, [summary, self.detail, self.remedy]))
        heading = f"{self.status:<8}{self.name:<20}"
        return heading + textwrap.indent(text, " " * len(heading)).lstrip()


def cuda_version(number: int) -> str:
    return f"{number // 1000}.{number % 1000 // 10}"
