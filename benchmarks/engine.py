"""Holds the built-in engine to its speed goals, beside peers that are timed in the same run.

It fails if a goal is missed. A row whose peer or file is absent says so. ONNX Runtime's GPU build
must be in a --site, and tensorrt_peer.cu says how to compile that peer and build its engines.

The folder of --engines has NAME-batchN.engine, and the same model with halves for its weights, its
input and its output as NAME_fp16.onnx. NAME is yolov8n, at batch 1 and 16, or yolov8m, at batch 16.
"""

import argparse
import dataclasses
import fnmatch
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from unittest import mock

from measuring import KERNHOST
from speed_table.rows import OURS, Contender, Figure, Goal, Row, require

import _kernhost
import kernhost as kh

ONNX_RUNTIME, TENSORRT = "ONNX Runtime's CUDA provider", "TensorRT in fp16"
FP32_FILE = "kernhost, with fp32 in and out"
WINDOWS, REPLAYS = 7, 50


def timer(model: Path, batch: int, runtime: str = "builtin") -> Contender:
    with mock.patch.dict(os.environ, KERNHOST_INFERENCE=runtime):
        loaded = _kernhost.ModelTimer(model, batch)
    return lambda _: loaded.microseconds(REPLAYS) / 1e6


def against_onnx_runtime(model: Path) -> Row:
    row = Row(f"{model.stem} at batch 1", "us")
    contenders = {OURS: timer(model, 1)}
    with row.peer(ONNX_RUNTIME):
        contenders[ONNX_RUNTIME] = timer(model, 1, "onnxruntime")
    row.race(contenders, rounds=WINDOWS, turns=WINDOWS)
    if ONNX_RUNTIME in row.figures:
        row.at_least(4, ONNX_RUNTIME)
    return row


def against_tensorrt(
    options: argparse.Namespace, name: str, batch: int, factor: float, fp32_file: Path | None
) -> Row:
    """The peer takes and gives halves, so the goal is for a file that does the same."""
    row = Row(f"{name} at batch {batch}", "us")
    model = options.engines / f"{name}_fp16.onnx"
    if not model.is_file():
        row.not_run[OURS] = f"there is no {model}"
        return row
    contenders = {OURS: timer(model, batch)}
    if fp32_file:
        contenders[FP32_FILE] = timer(fp32_file, batch)
    row.race(contenders, rounds=WINDOWS, turns=WINDOWS)
    with row.peer(TENSORRT):
        command = [options.tensorrt, "time", options.engines / f"{name}-batch{batch}.engine"]
        release, *windows = subprocess.check_output(command, text=True).split()
        peer = f"TensorRT {release} in fp16"
        row.figures[peer] = Figure.of([float(window) for window in windows])
        row.at_least(factor, peer)
    return row


def seconds_to_first_record(model: Path, video: Path, cache: Path, cores: list[int]) -> float:
    command: list[str | Path] = ["taskset", "--cpu-list", ",".join(map(str, cores)), KERNHOST]
    command += ["--quiet", "run", "detect", "--model", model, "--source", video]
    env = os.environ | {
        "KERNHOST_DEVICE": "cuda",
        "KERNHOST_INFERENCE": "builtin",
        "KERNHOST_SITE": "",
        "KERNHOST_CACHE": str(cache),
        # The driver and NVRTC have a cache of their own, which a fresh machine lacks too.
        "CUDA_CACHE_PATH": str(cache / "driver"),
    }
    command += ["--max-frames", "1", "--out", "-"]
    cache.mkdir(exist_ok=True)
    started = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=env) as child:
        assert child.stdout is not None
        line = child.stdout.readline()
        seconds = time.perf_counter() - started
    require(line and "detections" in json.loads(line), f"the first record is {line!r}")
    return seconds


def first_record(model: Path, video: Path, cache: Path, cores: int, limit: float) -> Row:
    """Gives a figure for an empty cache if `cache` does not exist yet."""
    is_warm = cache.exists()
    row = Row(f"To the first record, {'warm' if is_warm else 'empty'} cache, {cores} cores", "s")
    usable = sorted(os.sched_getaffinity(0))[:cores]
    if len(usable) < cores:
        row.not_run[OURS] = f"this machine has {len(usable)} cores"
        return row
    runs = range(3 if is_warm else 1)
    figure = Figure.of([seconds_to_first_record(model, video, cache, usable) for _ in runs])
    row.figures[OURS] = figure
    ratio = figure.median / limit
    row.goals.append(Goal(f"{OURS} at most {limit:g} s, as a share", ratio, ratio <= 1, False))
    return row


def table(options: argparse.Namespace, scratch: Path) -> dict[str, Callable[[], Row]]:
    """The rows that start other processes are first, while this one holds little of the GPU."""
    yolov8n = options.data / "models/yolov8n_w8.onnx"
    video = options.data / "videos/one-by-one-person-detection.mp4"

    def warm() -> Row:
        cores = sorted(os.sched_getaffinity(0))[:16]
        seconds_to_first_record(yolov8n, video, scratch / "16", cores)
        return first_record(yolov8n, video, scratch / "16", len(cores), limit=1)

    rows: dict[str, Callable[[], Row]] = {
        "start-cold-16": partial(first_record, yolov8n, video, scratch / "16", 16, limit=15),
        "start-cold-2": partial(first_record, yolov8n, video, scratch / "2", 2, limit=45),
        "start-warm": warm,
        "tensorrt-yolov8n-1": partial(against_tensorrt, options, "yolov8n", 1, 3, yolov8n),
        "tensorrt-yolov8n-16": partial(against_tensorrt, options, "yolov8n", 16, 2.5, yolov8n),
        "tensorrt-yolov8m-16": partial(against_tensorrt, options, "yolov8m", 16, 1, None),
    }
    for model in sorted(options.data.glob("models/*.onnx")):
        rows[f"onnxruntime-{model.stem}"] = partial(against_onnx_runtime, model)
    return rows


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that KERNHOST_TEST_DATA names")
    parser.add_argument("--tensorrt", default="tensorrt_peer", help="the compiled peer")
    parser.add_argument("--engines", type=Path, default="engines")
    parser.add_argument("--json", type=Path, default="engine.json")
    parser.add_argument("--only", nargs="+", default=["*"], help="rows, with wildcards")
    options = parser.parse_args()

    rows: list[Row] = []
    with tempfile.TemporaryDirectory() as scratch:
        measures = table(options, Path(scratch))
        for pattern in options.only:
            if not fnmatch.filter(measures, pattern):
                parser.error(f"no row is named {pattern}; the rows are {', '.join(measures)}")
        if kh.device().kind != "cuda":
            parser.error("it needs a GPU")
        for name, measure in measures.items():
            if not any(fnmatch.fnmatch(name, pattern) for pattern in options.only):
                continue
            try:
                rows.append(measure())
            except RuntimeError as error:  # The other rows are still worth having.
                failure = Goal(f"{OURS} runs it", 0, met=False, is_aim=False)
                rows.append(Row(name, "no unit", goals=[failure], not_run={OURS: str(error)}))
            rows[-1].show()
            report = {"gpu": kh.device().name, "rows": [dataclasses.asdict(each) for each in rows]}
            options.json.write_text(json.dumps(report, indent=1) + "\n")
    return all(goal.met for row in rows for goal in row.goals)


if __name__ == "__main__":
    sys.exit(not main())
