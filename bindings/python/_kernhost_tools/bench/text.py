"""The report, for people."""

from collections.abc import Iterator
from typing import Any

_PARTS = {
    "sources": "reading and decoding the sources",
    "host": "the host",
    "device": "the device",
    "outputs": "writing the outputs",
}


def _setting(report: dict[str, Any]) -> Iterator[tuple[str, str]]:
    yield "device", f"{report['device']}, {report['name']}"
    if report["device"] != "cpu":
        yield "memory", "mapped" if report["mapped"] else "copied"
    yield from report["board"].items()
    for source in report["sources"]:
        yield "source", f"{source['name']}: {source['description']}"
    for name, runtime in report["models"].items():
        yield "model", f"{name} on {runtime}"


def _outcome(report: dict[str, Any]) -> Iterator[tuple[str, str]]:
    speed, delay, limit = report["throughput"], report["latency"], report["bottleneck"]
    yield (
        "throughput",
        f"{speed['frames_per_second']:.1f} frames a second, in batches of "
        f"{speed['batch_size']:.1f}, with {speed['host_ms']:.3f} ms of the host's for each",
    )
    yield "busy", ", ".join(f"{name} {share:.0%}" for name, share in speed["busy"].items())
    if limit["part"] == "sources" and all(source["live"] for source in report["sources"]):
        yield "bottleneck", "none: it keeps up with the cameras"
    else:
        stage = f", mostly in '{limit['stage']}'" if limit["stage"] else ""
        yield "bottleneck", _PARTS[limit["part"]] + stage
    times = ", ".join(f"{name} {delay[f'{name}_ms']:.2f}" for name in ("p50", "p90", "p99", "max"))
    rate = delay["offered_per_second"]
    yield "latency", f"{times} ms, over {delay['frames']} frames at {rate:g} a second"
    if rate > speed["frames_per_second"] and limit["part"] != "sources":
        yield "", "It cannot keep up with that rate, so this is mostly time in a queue."


def _layers(model: str, runtime: str, timed: dict[str, Any] | None) -> Iterator[str]:
    if timed is None:
        yield f"No stage ran '{model}', so its layers were not timed."
        return
    if not timed["times"]:
        yield f"'{model}' runs on {runtime}, which does not time its layers."
        return
    total = sum(layer["microseconds"] for layer in timed["times"])
    heading = f"layer of '{model}'"
    width = 2 + max(len(heading), *(len(layer["name"]) for layer in timed["times"]))
    yield f"{heading:<{width}}{'us':>10}{'share':>8}   for a batch of {timed['batch_size']}"
    for layer in timed["times"]:
        time, share = layer["microseconds"], layer["microseconds"] / (total or 1)
        yield f"{layer['name']:<{width}}{time:>10.1f}{share:>8.1%}   {layer['detail']}"
    yield f"{'all, one by one':<{width}}{total:>10.1f}"


def lines(report: dict[str, Any]) -> Iterator[str]:
    yield from (f"{label:<12}{text}" for label, text in _setting(report))
    width = max([12, *(len(stage["name"]) + 2 for stage in report["stages"])])
    yield f"\n{'stage':<{width}}{'device ms':>10}{'host ms':>10}   for each frame"
    for stage in report["stages"]:
        yield f"{stage['name']:<{width}}{stage['device_ms']:>10.3f}{stage['host_ms']:>10.3f}"
    yield ""
    for model, timed in report.get("layers", {}).items():
        yield from _layers(model, report["models"][model], timed)
        yield ""
    if report.get("layers") == {}:
        yield "The pipeline has no model, so there are no layers to time.\n"
    yield from (f"{label:<12}{text}" for label, text in _outcome(report))
