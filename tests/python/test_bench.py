"""`kernhost bench`. Stages sleep, so that each figure has a floor; none is given a ceiling."""

import itertools
import json
import subprocess

import pytest

import _kernhost
from _kernhost_tools.bench import figures
from _kernhost_tools.bench.passes import Pass
from engine.building import Net
from stand_in_driver import build_library

SLEEPER = """
    import time
    import kernhost as kh
    @kh.stage
    def sleeper(frame, seconds: float = 0.0):
        print("noise")
        time.sleep(seconds)
"""
PIPELINE = """
    sources: [{uri: "scene:width=32,height=32", name: yard}]
    stages:
      - {script: sleeper.py, name: quick}
      - {script: sleeper.py, name: slow, params: {seconds: 0.03}}
    outputs: [precious.jsonl]
"""


@pytest.fixture
def bench(command, write):
    write("sleeper.py", SLEEPER)
    write("pipeline.yaml", PIPELINE)
    return lambda *words, **more: command("bench", "pipeline.yaml", *words, **more)


def test_it_finds_the_slow_stage_and_writes_a_trace(bench, device, write, tmp_path):
    precious = write("precious.jsonl", "kept")
    done = bench("--device", device, "--max-frames", 10, "--json", "--trace", "trace.json")
    report = json.loads(done.stdout)
    assert report["device"].startswith(device)
    assert report["sources"][0]["name"] == "yard"
    assert report["bottleneck"] == {"part": "host", "stage": "slow"}
    assert [each["name"] for each in report["stages"]] == ["quick", "slow"]
    assert report["stages"][1]["host_ms"] >= 30
    assert report["throughput"]["host_ms"] >= 30
    latency = report["latency"]
    assert 30 <= latency["p50_ms"] <= latency["p99_ms"] <= latency["max_ms"]
    assert precious.read_text() == "kept"

    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    slices = sorted((each for each in events if each["ph"] == "X"), key=lambda each: each["ts"])
    assert sum(each["name"] == "write" for each in slices) == 30
    assert sum(each["name"] == "slow" for each in slices) == 20
    for track in (each for each in events if each["name"] == "thread_name"):
        if track["args"]["name"] in ("host", "outputs", "stages on the host"):
            own = [each for each in slices if each["tid"] == track["tid"]]
            assert all(
                one["ts"] + one["dur"] <= other["ts"] for one, other in itertools.pairwise(own)
            )


def test_the_text_names_the_path_and_a_run_ends_by_itself(command):
    text = command(
        "bench", "detect", "--source", "scene:frames=3", "--seconds=1", "--layers"
    ).stdout
    for words in (
        "device      cpu",
        "model on ONNX Runtime",
        "letterbox",
        "frames a second",
        "p99",
        "which does not time its layers.",
    ):
        assert words in text


def save_two_layers(path):
    net = Net()
    net.output(net.Softmax(net.MatMul(net.input(1, 4), net.normal(4, 4))))
    return net.save(path)


def test_layers_are_timed_at_the_batch_size_that_ran(command, device, write, tmp_path):
    save_two_layers(tmp_path / "m.onnx")
    write("feed.py", """
        import kernhost as kh

        @kh.stage(static=True)
        def feed(frame):
            frame["t1"] = kh.zeros(4)
    """)  # fmt: skip
    sources = ", ".join(f"{{uri: 'scene:width=32,height=32', name: {name}}}" for name in "abc")
    write("p.yaml", f"""
        sources: [{sources}]
        batching: {{wait_ms: 1000}}
        models: {{spare: m.onnx}}
        stages: [script: feed.py, model: m.onnx]
    """)  # fmt: skip
    words = ["--device", device, "bench", "p.yaml", "--max-frames", 5, "--layers"]
    env = {"KERNHOST_INFERENCE": "builtin"}
    layers = json.loads(command(*words, "--json", env=env).stdout)["layers"]
    assert layers["spare"] is None
    assert layers["model"]["batch_size"] == 3
    times = layers["model"]["times"]
    assert "Softmax" in times[-1]["name"]
    assert all(each["detail"] and each["microseconds"] > 0 for each in times)
    text = command(*words, env=env).stdout
    assert "for a batch of 3" in text
    assert all(each["name"] in text for each in times)


@pytest.mark.parametrize(
    ("setting", "runtime"), [("builtin", "the built-in engine"), ("onnxruntime", "ONNX Runtime")]
)
def test_a_model_can_be_timed_alone(cpu, monkeypatch, tmp_path, setting, runtime):
    monkeypatch.setenv("KERNHOST_INFERENCE", setting)
    model = save_two_layers(tmp_path / "m.onnx")
    timer = _kernhost.ModelTimer(model, batch_size=3)
    assert timer.runtime().startswith(runtime)
    assert timer.microseconds(2) > 0
    assert bool(timer.layers()) == (setting == "builtin")
    with pytest.raises(_kernhost.InputError, match=r"the first takes \(1, 4\)"):
        _kernhost.ModelTimer(model, input_shapes=[(1, 5)])


def test_a_jetsons_power_mode_is_reported(command, kernhost_file, write, bench, tmp_path):
    write("root/var/lib/nvpmodel/status", "pmode:0001")
    write("root/etc/nvpmodel.conf", "< POWER_MODEL ID=1 NAME=5W >")
    words = [kernhost_file, "bench", "pipeline.yaml", "--max-frames", 3]
    done = command(
        "python", "-m", "_kernhost_tools.bench", "--root", tmp_path / "root", "--", *words
    )
    assert "power mode  5W (mode 1)" in done.stdout


def test_the_figures_of_a_made_up_run():
    """A frame each 10 ms, which is read in 9, submitted in 1, awaited for 4 and written in 0.5."""
    spans = []
    for index in range(11):
        for step, start, end in [
            ("read", 0, 9),
            ("submit", 9, 10),
            ("wait", 10, 14),
            ("write", 14, 14.5),
        ]:
            stages = {"one": [0.004, 0.001]} if step == "wait" and index % 2 else {}
            times = [(10 * index + each) / 1000 for each in (start, end)]
            spans.append([step, *times, 0, [[0, index]], stages])
    run = Pass.parse(json.dumps({"pass": "", "spans": spans, "stages": ["one"], "sources": []}))
    speed = figures.throughput(run)
    assert speed["frames_per_second"] == pytest.approx(100)
    assert speed["busy"] == pytest.approx(
        {"sources": 0.9, "host": 0.1, "device": 0.4, "outputs": 0.05}, abs=0.07
    )
    assert figures.bottleneck(speed["busy"], []) == {"part": "sources", "stage": None}
    assert figures.latency(run)["p99_ms"] == pytest.approx(5.5)
    assert figures.stage_times(run) == [{"name": "one", "device_ms": 2, "host_ms": 0.5}]


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        (["--seconds", "0"], 2, "--seconds must be above 0"),
        (["--trace", "pipeline.yaml"], 2, "name a .json file"),
        (["--source", "gone.mp4"], 2, "gone.mp4: cannot be read"),
        (["--set", "slow.seconds=-1"], 1, "ValueError"),
        (["--max-frames", "1"], 1, "fewer than two frames"),
    ],
)
def test_mistakes_are_explained(bench, words, status, message):
    done = bench(*words, status=status)
    assert (message in done.stderr, done.stdout) == (True, "")


def test_a_signal_ends_the_pipeline_too(kernhost_file, write, tmp_path):
    write("sleeper.py", SLEEPER.replace('"noise"', "__import__('os').getpid(), flush=True"))
    words = [kernhost_file, "--quiet", "--device=cpu", "bench", "sleeper.py", "--source=scene:"]
    with subprocess.Popen([*words, "--seconds=600"], cwd=tmp_path, stderr=subprocess.PIPE) as bench:
        assert int(bench.stderr.readline()) != bench.pid
        bench.terminate()
        bench.communicate(timeout=60)  # It returns once both have closed stderr.
    assert bench.returncode == 1


def test_a_profiler_is_told_of_each_stage_and_each_replay(command, write, tmp_path):
    source = write("nvtx.c", """
        #include <stdio.h>
        int nvtxRangePushA(const char* name) { return fprintf(stderr, "<%s", name); }
        int nvtxRangePop(void) { return fputs(">", stderr); }
    """)  # fmt: skip
    env = {"KERNHOST_NVTX": str(build_library(source, tmp_path / "libnvtx3interop.so.1"))}
    words = ["--quiet", "run", "detect", "--source", "scene:frames=4"]
    assert command(*words, env=env).stderr == ""
    stderr = command(*words, env=env | {"NVTX_INJECTION64_PATH": "set"}).stderr
    assert stderr.startswith("<letterbox><model><detect><letterbox + model + detect>")
    assert stderr.count("<letterbox + model + detect>") == 4
