"""The shipped `nms` on many candidates, until its boxes are on the host, beside torchvision's."""

from collections.abc import Iterator

import numpy as np
import torch
import torchvision

import kernhost as kh

from .rows import OURS, Row, Setting, require, timed
from .workload import CANDIDATES_FOR_AN_OBJECT, CLASSES, SIDE, Runner, blank_picture, boxes_of

SETS = 8


def make_candidates(count: int, seed: int) -> dict[str, np.typing.NDArray[np.generic]]:
    """Clusters, in eighths of a pixel, so that moving classes apart for torchvision is exact."""
    random = np.random.default_rng(seed)
    objects = count // CANDIDATES_FOR_AN_OBJECT
    centres, reaches = random.uniform(70, 570, (objects, 2)), random.uniform(10, 60, (objects, 2))
    owners = random.permutation(count) % objects
    boxes = random.normal(np.hstack([centres - reaches, centres + reaches])[owners], 1.5)
    return {
        "boxes": np.round(8 * boxes).astype(np.float32) / 8,
        "scores": random.permutation(np.linspace(0.3, 0.95, count, dtype=np.float32)),
        "class_ids": random.integers(CLASSES, size=objects, dtype=np.int32)[owners],
    }


def measure_one(setting: Setting, count: int, most: int) -> Row:
    kept = "all kept" if most == count else f"the best {most} kept"
    row = Row(f"NMS, {count:,} candidates, {kept}", "us")
    sets = [make_candidates(count, seed) for seed in range(SETS)]
    on_gpu = [[torch.from_numpy(each).cuda() for each in columns.values()] for columns in sets]
    theirs = [(boxes + 1024 * classes[:, None], scores) for boxes, scores, classes in on_gpu]
    picks = [torchvision.ops.nms(*each, 0.45)[:most].cpu() for each in theirs]

    def with_torchvision(number: int) -> float:
        seconds, rows = timed(
            lambda: torchvision.ops.nms(*theirs[number % SETS], 0.45)[:most].cpu()
        )
        require(torch.equal(rows, picks[number % SETS]), "torchvision's boxes vary")
        return seconds

    def check(number: int, records: list[str]) -> None:
        expected = sets[number % SETS]["boxes"][picks[number % SETS].numpy()]
        require(np.array_equal(boxes_of(records[0]), expected), "not torchvision's boxes")

    picture = blank_picture(SIDE, SIDE)
    ours = [{f"candidates.{k}": kh.to_device(v) for k, v in each.items()} for each in sets]
    runner = Runner(setting.scratch, {"script": "nms", "params": {"max_det": most}})
    with_kernhost = runner.contender(lambda number: [(picture, ours[number % SETS])], check, SETS)
    row.race({OURS: with_kernhost, "torchvision": with_torchvision}, rounds=80)
    row.at_least(3, "torchvision")
    return row


def measure(setting: Setting) -> Iterator[Row]:
    for count in (5_000, 25_200):
        for most in (300, count):
            yield measure_one(setting, count, most)
