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


def processes_of(supervisor: int) -> list[dict[str, str]]:
    """The fields of /proc's status, for it and for its worker."""
    found = []
    for status in Path("/proc").glob("[0-9]*/status"):
        try:
            pairs = (line.split(":", 1) for line in status.read_text().splitlines())
            fields = {name: value.strip() for name, value in pairs}
        except OSError:
            continue
        if supervisor in (int(fields["Pid"]), int(fields["PPid"])):
            found.append(fields)
    return found


def _ask_nvidia_smi(query: str) -> list[list[str]]:
    command = ["nvidia-smi", "--id=0", query, "--format=csv,noheader,nounits"]
    return [line.split(", ") for line in subprocess.check_output(command, text=True).splitlines()]


def gpu_megabytes(processes: list[dict[str, str]]) -> float:
    used = dict(_ask_nvidia_smi("--query-compute-apps=pid,used_memory"))
    if ours := [float(used[each["Pid"]]) for each in processes if each["Pid"] in used]:
        return sum(ours)
    # In a container the driver numbers processes otherwise, so it is all that is in use.
    return float(_ask_nvidia_smi("--query-gpu=memory.used")[0][0])


def memory_of(supervisor: int, device: str = "cuda") -> tuple[float, float]:
    """Megabytes that the supervisor and its worker have resident, and on the GPU."""
    processes = processes_of(supervisor)
    resident = sum(int(each["VmRSS"].split()[0]) for each in processes) / 1024
    return resident, gpu_megabytes(processes) if device == "cuda" else 0


def show(name: str, value: float, unit: str) -> None:
    print(f"  {name:58}{value:10.2f} {unit}", flush=True)


def goal(name: str, value: float, met: bool) -> bool:
    print(f"  {name:58}{value:10.3f} {'met' if met else 'MISSED'}", flush=True)
    return met
