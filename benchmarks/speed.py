"""Measures the table of docs/performance.md in one run, beside the peers, and writes it as JSON.

It fails if a goal is missed. torch, torchvision and onnxruntime-gpu must be in a --site, and nvcc
on PATH. CuPy, cuda.core and CV-CUDA are measured if they are there too.
"""

import argparse
import dataclasses
import importlib
import json
import os
import sys
import tempfile
from pathlib import Path

from speed_table.rows import Row, Setting

import kernhost as kh

# Those that start other processes are first, while this one holds little of the GPU.
PARTS = ("start", "throughput", "latency", "launches", "pre_post", "suppression", "masks")


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="a YOLO detector with batch 1")
    parser.add_argument("video", help="1080p at 30 frames a second, with 4,000 frames or more")
    parser.add_argument("--json", type=Path, default="speed.json")
    parser.add_argument("--python", help="an interpreter with the real PyCUDA, and CuPy")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    options = parser.parse_args()
    if kh.device().kind != "cuda":
        parser.error("it needs a GPU")

    # The bare model that the pipeline is held to runs under ONNX Runtime, so the pipeline does too.
    os.environ["KERNHOST_INFERENCE"] = "onnxruntime"
    rows: list[Row] = []
    with tempfile.TemporaryDirectory() as scratch:
        setting = Setting(options.model, options.video, options.python, Path(scratch))
        for part in options.only:
            for row in importlib.import_module(f"speed_table.{part}").measure(setting):
                row.show()
                rows.append(row)
                report = {
                    "gpu": kh.device().name,
                    "model": Path(options.model).name,
                    "rows": [dataclasses.asdict(each) for each in rows],
                }
                options.json.write_text(json.dumps(report, indent=1) + "\n")
    return all(goal.met or goal.is_aim for row in rows for goal in row.goals)


if __name__ == "__main__":
    sys.exit(not main())
