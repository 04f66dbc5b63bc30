"""What the benchmarks share."""

import os
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
KERNHOST = os.environ.get("KERNHOST_FILE", str(ROOT / "build/kernhost"))


def median_microseconds(*calls: Callable[[], object], rounds: int) -> list[float]:
    """The calls take turns, so that drift in the machine touches them alike."""
    times: list[list[float]] = [[] for _ in calls]
    for _ in range(rounds + rounds // 10):
        for call, own in zip(calls, times, strict=True):
            started = time.perf_counter()
            call()
            own.append(time.perf_counter() - started)
    return [statistics.median(own[-rounds:]) * 1e6 for own in times]


@contextmanager
def running(
    *arguments: str | Path, device: str = "cuda", log: int | None = None
) -> Iterator[tuple[int, Iterator[bytes]]]:
    """`kernhost run`: the supervisor's process id, and the records as they come."""
    command: Sequence[str | Path] = [KERNHOST, "--device", device, "--quiet", "run", *arguments]
    with subprocess.Popen([*command, "--out", "-"], stdout=subprocess.PIPE, stderr=log) as process:
        assert process.stdout is not None
        try:
            yield process.pid, iter(process.stdout)
        finally:
            if process.stdout.read(1):
                process.terminate()
                process.stdout.read()
    if process.returncode != 0:
        raise SystemExit("kernhost run failed")


def frames_per_second(*arguments: str | Path, first: int, last: int) -> float:
    """Between two records, so that start-up is left out."""
    with running(*arguments, "--max-frames", str(last + 1)) as (_, records):
        times = [time.perf_counter() for _ in records]
    return (last - first) / (times[last] - times[first])


def memory_of(supervisor: int, device: str = "cuda") -> tuple[float, float]:
    """Megabytes resident in the supervisor and its worker, and in use on the whole GPU."""
    resident = 0
    for status in Path("/proc").glob("[0-9]*/status"):
        try:
            fields = dict(line.split(":", 1) for line in status.read_text().splitlines())
        except OSError:
            continue
        if supervisor in (int(fields["Pid"]), int(fields["PPid"])):
            resident += int(fields["VmRSS"].split()[0])
    query = ["nvidia-smi", "--id=0", "--query-gpu=memory.used", "--format=csv,noheader,nounits"]
    return resident / 1024, float(subprocess.check_output(query)) if device == "cuda" else 0


def show(name: str, value: float, unit: str) -> None:
    print(f"  {name:58}{value:10.2f} {unit}", flush=True)


def goal(name: str, value: float, met: bool) -> bool:
    print(f"  {name:58}{value:10.3f} {'met' if met else 'MISSED'}", flush=True)
    return met
