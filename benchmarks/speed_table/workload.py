"""Made-up pictures and heads whose right results are known, and the runner that is given them."""

import json
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import _kernhost
import kernhost as kh

from .rows import Contender, require

SIDE = 640
ANCHORS = 8400
CLASSES = 80
OBJECTS = 30
CANDIDATES_FOR_AN_OBJECT = 10

Floats = NDArray[np.float32]


def make_head(seed: int, extra: int = 0) -> tuple[Floats, NDArray[np.intp]]:
    """A YOLOv8 head of objects in a grid, and the anchors that NMS must keep, best first."""
    random = np.random.default_rng(seed)
    head = random.random((4 + CLASSES + extra, ANCHORS), np.float32)
    head /= 20
    head[:4] = random.uniform(20, 620, (4, ANCHORS))
    head[4 + CLASSES :] = random.normal(size=(extra, ANCHORS))
    anchors = random.choice(ANCHORS, (OBJECTS, CANDIDATES_FOR_AN_OBJECT), replace=False)
    objects = np.indices(anchors.shape)[0]
    boxes = np.broadcast_arrays(60 + 100 * (objects % 6), 170 + 70 * (objects // 6), 60, 50)
    head[:4, anchors] = random.normal(boxes, 1.5)
    scores = random.permutation(np.linspace(0.3, 0.95, anchors.size)).reshape(anchors.shape)
    head[4 + objects % 5, anchors] = scores
    best = anchors[np.arange(OBJECTS), scores.argmax(1)]
    return head, best[np.argsort(-scores.max(1))]


def corners(head: Floats, anchors: NDArray[np.intp]) -> Floats:
    centres, sizes = head[:2, anchors].T, head[2:4, anchors].T
    return np.hstack([centres - sizes / 2, centres + sizes / 2])


def boxes_of(record: str) -> Floats:
    return np.array([each["box"] for each in json.loads(record)["detections"]], np.float32)


class Runner:
    """The steps that `kernhost run` takes for a batch, from making it until its results are on the
    host. kh.testing.Runner would add its copies, and the run's threads are in the latency row."""

    def __init__(self, scratch: Path, *stages: Mapping[str, Any]) -> None:
        pipeline = scratch / "pipeline.yaml"
        pipeline.write_text(json.dumps({"stages": stages}))
        self._rig = _kernhost.Rig(str(pipeline), None, [], [], True)

    def run(self, frames: Sequence[tuple[kh.Image, dict[str, kh.Array]]]) -> _kernhost.BatchHandle:
        return self._rig.run(
            [(image, str(at), 0, 0.0, arrays) for at, (image, arrays) in enumerate(frames)]
        )

    def contender(
        self,
        frames_for: Callable[[int], Sequence[tuple[kh.Image, dict[str, kh.Array]]]],
        check: Callable[[int, list[str]], None],
        period: int,
    ) -> Contender:
        """Rounds `period` apart have the same records, so only the first of them needs `check`."""
        known: dict[int, list[str]] = {}

        def run_round(number: int) -> float:
            frames = frames_for(number)
            self.run(frames)
            records = [self._rig.record(at) for at in range(len(frames))]
            if number % period not in known:
                check(number, records)
                known[number % period] = records
            require(records == known[number % period], "the records differ from round to round")
            return self._rig.seconds()

        return run_round


def blank_picture(width: int, height: int) -> kh.Image:
    return kh.Frame.from_numpy(np.zeros((height, width), np.uint8)).image
