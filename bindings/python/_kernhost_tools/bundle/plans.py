"""Has the built-in engine plan and compile an app's models for the GPUs that it is meant for."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..boards import Board
from ..commands import log
from .host import Host
from .kernels import Kind


@dataclass
class Plans:
    # For the manifest: how many plans each model has for each kind of code.
    made: list[dict[str, Any]] = field(default_factory=list)
    # The models that the engine would have to plan on the box.
    left_to_box: set[str] = field(default_factory=set)
    refused: set[str] = field(default_factory=set)


def _kinds_to_plan(kinds: Sequence[Kind], board: Board | None) -> list[Kind]:
    """Only those for a GPU that was named. A board's never changes, so it needs no spare PTX."""
    named = [kind for kind in kinds if kind.required and kind.form != "cpu"]
    with_cubins = {kind.nvrtc_version for kind in named if board and kind.form == "cubin"}
    return [kind for kind in named if kind.form == "cubin" or kind.nvrtc_version not in with_cubins]


def _serves_every_target(kinds: Sequence[Kind], board: Board | None) -> bool:
    if not kinds or not board:
        return bool(kinds)
    oldest = min(kind.nvrtc_version for kind in kinds)
    return all(oldest <= release.cuda for release in board.releases)


def _say_refused(model: str, refusal: str, board: Board | None) -> None:
    instead = (
        "The board's TensorRT will run it"
        if board
        else "The box needs ONNX Runtime's GPU build, which --with-gpu-runtime adds"
    )
    log.warning("%s: %s. %s", model, refusal, instead)


def precompile(
    host: Host,
    pipeline: Path,
    models: Sequence[str],
    kinds: Sequence[Kind],
    board: Board | None,
    folder: Path,
) -> Plans:
    """`models` names the pipeline's ONNX files. No model's failure is an error."""
    plans = Plans()
    kinds = _kinds_to_plan(kinds, board)
    if not _serves_every_target(kinds, board):
        plans.left_to_box.update(models)
    for kind in kinds if models else []:
        log.info("compiling %s for %s", ", ".join(models), kind)
        words = ["plan", str(pipeline), str(folder / kind.name), kind.form, str(kind.architecture)]
        for outcome in map(json.loads, host.step(*words, variables=kind.variables).splitlines()):
            model = outcome["model"]
            if outcome["plans"]:
                plans.made.append({"model": model, **kind.described, "plans": outcome["plans"]})
            elif outcome["refusal"]:
                if model not in plans.refused:
                    _say_refused(model, outcome["refusal"], board)
                plans.refused.add(model)
            else:
                why = outcome["failure"] or "its input has free sizes, which only a run settles"
                log.warning("%s is left to be compiled on the box, for %s: %s", model, kind, why)
                plans.left_to_box.add(model)
    plans.left_to_box -= plans.refused
    return plans
