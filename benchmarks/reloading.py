"""Saving a kernel while the `detect` pipeline runs.

usage: reloading.py latency MODEL JPEG     from a save to the first frame, on a 30 fps camera
       reloading.py recovery               from a fault on the GPU to the last good version
       reloading.py memory MODEL DEVICE    memory over 1,000 good and broken versions
"""

import json
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from camera import FRAME_SECONDS, mjpeg_camera
from edited_stage import MISTAKES, save_stage
from measuring import goal, memory_of, running, show

HANG_SECONDS = 5
SPIN_FOR_15_SECONDS = """
unsigned long long began, now;
asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(began));
do asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now)); while (now - began < 15000000000ull);
"""


class Project:
    """A pipeline with a stage to edit, and its records, whose order is checked."""

    def __init__(self, folder: Path, model: str | None) -> None:
        self.folder = folder
        self.pipeline = folder / "p.yaml"
        detector = (
            f", script: letterbox, model: {Path(model).resolve()}, script: detect" if model else ""
        )
        self.pipeline.write_text(f"stages: [script: mark.py{detector}]")
        self.save(0)
        self.frames = self.dropped = 0

    def save(self, tag: int, code: str = "", python: str = "") -> float:
        save_stage(self.folder, tag, code, python)
        return time.perf_counter()

    def until(self, records: Iterator[bytes], condition: Callable[[dict[str, Any]], bool]) -> Any:
        for line in records:
            record = json.loads(line)
            assert record["frame"] == self.frames
            self.frames += 1
            self.dropped += record.get("dropped", 0)
            if condition(record["meta"]):
                return record["meta"]
        raise SystemExit("the run ended early")

    def pass_frames(self, records: Iterator[bytes], count: int) -> None:
        last = self.frames + count
        self.until(records, lambda _: self.frames >= last)

    def until_tag(self, records: Iterator[bytes], tag: int) -> Any:
        return self.until(records, lambda meta: meta["tag"] == tag)


def latency(folder: Path, model: str, jpeg: str) -> bool:
    project, beyond, compiles = Project(folder, model), [], []
    with running(project.pipeline, "--source", mjpeg_camera(Path(jpeg).read_bytes())) as (
        _,
        records,
    ):
        project.pass_frames(records, 60)
        project.dropped = 0
        for tag in range(1, 21):
            time.sleep(tag % 5 / 5 * FRAME_SECONDS)  # Saves fall anywhere between two frames.
            saved = project.save(tag, f"if (tag < 0) *out = {time.time_ns() % 2**31};")
            meta = project.until_tag(records, tag)
            compiles.append(1000 * meta["compile_seconds"])
            beyond.append(1000 * (time.perf_counter() - saved) - compiles[-1])
            project.pass_frames(records, 4)
    show("compiling, median", statistics.median(compiles), "ms")
    show("from save to record, less compiling, median", statistics.median(beyond), "ms")
    in_time = goal(
        "the same, worst of 20 (goal: 133 or less)",
        max(beyond),
        max(beyond) <= 100 + 1000 * FRAME_SECONDS,
    )
    return goal("frames dropped (goal: 0)", project.dropped, project.dropped == 0) and in_time


def recovery(folder: Path) -> bool:
    """Timed from the save, less the hang timeout, which is earlier than any detection."""
    project, results = Project(folder, None), []
    faults = [
        ("an illegal address", "*(volatile int*)8 = 1;", 0),
        ("an overlong kernel", SPIN_FOR_15_SECONDS, HANG_SECONDS),
    ]
    with running(project.pipeline, "--source", "scene:", "--loop", "--realtime") as (_, records):
        for name, code, undetected in faults:
            project.pass_frames(records, 10)
            saved = project.save(1, code)
            meta = project.until(records, lambda meta: meta["frames"] == 1)  # A new worker's state.
            seconds = time.perf_counter() - saved - undetected
            results.append(
                goal(
                    f"seconds after {name} (goal: 3 or less)",
                    seconds,
                    seconds <= 3 and meta["tag"] == 0,
                )
            )
    return all(results)


def memory(folder: Path, model: str, device: str) -> bool:
    project, samples, log_file = Project(folder, model), [], folder / "log.txt"
    source = "--source", "scene:", "--loop", "--realtime"
    with (
        log_file.open("w") as log,
        running(project.pipeline, *source, device=device, log=log.fileno()) as (
            supervisor,
            records,
        ),
    ):
        project.until_tag(records, 0)
        for tag in range(1, 1001):
            if tag % 5 == 3:
                logged = log_file.stat().st_size
                project.save(tag, *MISTAKES[tag // 5 % len(MISTAKES)])
                while log_file.stat().st_size == logged:
                    project.pass_frames(records, 1)
            else:
                project.save(tag, f"if (tag < 0) *out = {tag % 7};")
                meta = project.until_tag(records, tag)
                assert meta["frames"] == project.frames
            if tag in (100, 1000):
                project.pass_frames(records, 25)
                samples.append(memory_of(supervisor, device))
                show(
                    f"frames after {tag} reloads, each with one record, in order",
                    project.frames,
                    "",
                )
    assert log_file.read_text().count("error: keeping version") == 200
    results = []
    for place, (early, late) in zip(("host", "GPU"), zip(*samples, strict=True), strict=True):
        if early > 0:
            show(f"{place} memory after 100 reloads", early, "MB")
            show(f"{place} memory after 1,000", late, "MB")
            percent = 100 * (late / early - 1)
            results.append(goal("percent grown (goal: within 5)", percent, abs(percent) <= 5))
    return all(results)


def main(part: str, *arguments: str) -> bool:
    parts: dict[str, Callable[..., bool]] = {
        "latency": latency,
        "recovery": recovery,
        "memory": memory,
    }
    print(f"Reloading: {part}", *(Path(each).name for each in arguments))
    with tempfile.TemporaryDirectory() as folder:
        return parts[part](Path(folder), *arguments)


if __name__ == "__main__":
    sys.exit(__doc__ if len(sys.argv) < 2 else not main(*sys.argv[1:]))
