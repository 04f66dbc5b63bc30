"""Has the host run the pipeline in another process, and reports on the spans that it sends."""

import argparse
import json
import os
import sys
from pathlib import Path

from _kernhost import InputError

from ..commands import log, run_command, started_privately
from ..doctor.board import speed_settings
from ..reports import check_report_place, write_report
from . import figures, text
from .passes import Pass
from .trace import trace_events

_START_OF_TRACE = rb'\{"traceEvents": \[\{"ph": "M", "pid": 1, "name": "process_name"'


def _run(command: list[str], root: Path) -> tuple[list[Pass], dict[str, str]]:
    reader, writer = os.pipe()
    # The scripts' own printing must not mix with the report.
    words = [*command, f"--spans={writer}"]
    with started_privately(words, [writer], stdout=sys.stderr) as host:
        os.close(writer)
        with open(reader) as pipe:
            first = pipe.readline()
            # Straight after the heaviest load, since the clocks follow it.
            board = {finding.name: finding.detail for finding in speed_settings(root)}
            lines = [first, *pipe]
        host.wait()
    if host.returncode != 0:
        sys.exit(host.returncode if host.returncode > 0 else "kernhost: error: the pipeline died")
    return [Pass.parse(line) for line in lines], board


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--json", action="store_true")
    parser.add_argument("--trace", type=Path)
    parser.add_argument("--root", type=Path, default="/", help='stands in for "/" in tests')
    parser.add_argument("command", nargs="+")
    options = parser.parse_args()
    trace: Path | None = options.trace
    if trace and (trace.suffix.lower() != ".json" or not os.access(trace.parent, os.W_OK)):
        raise InputError(f"--trace {trace}: name a .json file in a folder that you can write")
    if trace:
        check_report_place(trace, "--trace", _START_OF_TRACE)

    passes, board = _run(options.command, options.root)
    flat_out, one_by_one, paced = passes
    speed, stages = figures.throughput(flat_out), figures.stage_times(one_by_one)
    report = {"version": 1, **flat_out.setting, "board": board} | {
        "throughput": speed,
        "stages": stages,
        "bottleneck": figures.bottleneck(speed["busy"], stages),
        "latency": figures.latency(paced),
    }
    print(json.dumps(report, indent=2) if options.json else "\n".join(text.lines(report)))
    if trace:
        write_report(trace, json.dumps({"traceEvents": list(trace_events(passes))}))
        log.info("wrote %s, which Perfetto opens", trace)


if __name__ == "__main__":
    run_command(main)
