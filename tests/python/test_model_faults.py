"""What follows when a model under the built-in engine makes a value that is not finite."""

import os

import numpy as np
import pytest

import kernhost as kh
from bundles import execute
from engine.building import Net
from running import ENDLESS
from test_embedding import build  # noqa: F401
from test_v4l2 import driver, plug_in  # noqa: F401

PICTURE = np.zeros((2, 2), np.uint8)
SCENE = "scene:frames=6,width=32,height=32"
NOT_FINITE = "made a value that is not finite"
FEED = """
    import os
    import numpy as np
    import kernhost as kh

    @kh.stage
    def feed(frame):
        frame["t1"] = np.full(4, np.nan if %s else %d, np.float32)
        frame.state["seen"] = True
"""
REPORT = """
    import kernhost as kh

    @kh.stage(static=True)
    def report(frame):
        frame.report("y", frame["t3"][:1])
"""
STAGES = "stages: [script: feed.py, {model: m.onnx, on_error: %s}, script: report.py]"


def save_model(path, factor, **options):
    """t3 = t1 * factor, for one frame."""
    net = Net()
    net.output(net.input(1, 4) * np.full(4, factor, np.float32))
    net.save(path, **options)


@pytest.fixture(autouse=True)
def files(monkeypatch, write, tmp_path):
    monkeypatch.setenv("KERNHOST_INFERENCE", "builtin")
    save_model(tmp_path / "m.onnx", 2)
    write("report.py", REPORT)
    write("p.yaml", STAGES % "rollback")


def values(records):
    return [each["meta"].get("y") for each in records]


def test_a_run_of_files_ends_at_the_frame_with_status_1(run, write):
    write("feed.py", FEED % ("frame.index == 2", 1))
    finished = run("p.yaml", "--source", SCENE, status=1)
    assert values(finished.records) == [2, 2, None]
    failed = finished.records[-1]
    assert failed["skipped"] == ["model", "report"]
    assert (failed["error"]["stage"], failed["error"]["action"]) == ("model", "stop")
    assert NOT_FINITE in failed["error"]["message"]
    assert f"the stage 'model' failed on frame 2 of {SCENE}: m.onnx" in finished.stderr


@pytest.mark.parametrize("replay", [[], ["--no-replay"]])
def test_skip_loses_only_that_frame(run, write, replay):
    write("feed.py", FEED % ("frame.index == 2", 1))
    write("p.yaml", STAGES % "skip")
    records = run("p.yaml", "--source", SCENE, *replay).records
    assert values(records) == [2, 2, None, 2, 2, 2]
    assert records[2]["error"]["action"] == "skip"


def test_a_camera_goes_on(start, device, plug_in, write):  # noqa: F811
    write("feed.py", FEED % ("'seen' not in frame.state", 1))
    run = start("p.yaml", "--source", "v4l2://camera", device=device, env=plug_in("NV12"))
    run.wait_for_meta(y=2)
    assert run.records[0]["meta"] == {}
    assert run.records[0]["error"]["action"] == "skip"


def test_an_application_is_told_and_goes_on(build, device, write, tmp_path):  # noqa: F811
    write("feed.py", FEED % ("frame.index == 0", 1))
    source = write("main.cpp", """
        #include <kernhost/kernhost.hpp>
        #include <iostream>

        int main() {
            kh::Pipeline pipeline("p.yaml");
            unsigned char pixels[4] = {};
            for (int frame = 0; frame < 2; ++frame) {
                try {
                    std::cout << pipeline.push(kh::Frame{pixels, 2, 2, KH_GRAY}).get() << '\\n';
                } catch (const kh::Error& error) {
                    std::cout << error.what() << '\\n';
                }
            }
        }
    """)  # fmt: skip
    done = execute(build(source), folder=tmp_path, env=os.environ | {"KERNHOST_DEVICE": device})
    first, second = done.stdout.splitlines()
    assert first.startswith("the stage 'model' failed on frame 0")
    assert NOT_FINITE in first
    assert '"meta":{"y":2' in second


def test_the_other_frames_of_the_batch_keep_their_results(run, write):
    write("feed.py", FEED % ("frame.source == 'b' and frame.index == 1", 1))
    sources = ", ".join(f"{{uri: '{SCENE}', name: {name}}}" for name in "abc")
    write("p.yaml", f"sources: [{sources}]\nbatching: {{wait_ms: 1000}}\n{STAGES % 'stop'}")
    records = run("p.yaml", status=1).records
    last = {each["source"]: each["meta"].get("y") for each in records if each["frame"] == 1}
    assert last == {"a": 2, "b": None, "c": 2}


def test_a_fault_in_a_scripts_rows_is_the_whole_batchs(device, write):
    write("use.py", """
        import kernhost as kh

        @kh.stage(static=True, batch=True)
        def use(batch):
            batch["y"] = kh.model().run(batch["rows"].reshape(-1, 4))[0].reshape(len(batch), -1)
    """)  # fmt: skip
    pipeline = "models: {extra: m.onnx}\nstages: [{script: use.py, on_error: %s}]"
    rows = np.ones((2, 3, 4), np.float32)
    rows[1, 2, 0] = np.inf
    runner = kh.testing.Runner(write("p.yaml", pipeline % "skip"))
    results = runner.run_batch([PICTURE] * 2, {"rows": rows})
    assert [each.record["error"]["stage"] for each in results] == ["use", "use"]

    runner = kh.testing.Runner(write("p.yaml", pipeline % "rollback"))
    with pytest.raises(kh.Error, match=f"the stage 'use' failed .*{NOT_FINITE}"):
        runner.run_batch([PICTURE] * 2, {"rows": rows})
    assert runner.run(PICTURE, {"rows": rows[0]})["y"].tolist() == [2] * 12


def test_an_abandoned_batch_leaves_no_fault_behind(device, write):
    write("fail.py", "import kernhost as kh\n@kh.stage\ndef fail(frame): assert frame.index > 0")
    runner = kh.testing.Runner(write("p.yaml", "stages: [model: m.onnx, script: fail.py]"))
    with pytest.raises(kh.Error, match="AssertionError"):
        runner.run(PICTURE, {"t1": np.full(4, np.nan, np.float32)})
    assert runner.run(PICTURE, {"t1": np.ones(4, np.float32)})["t3"].tolist() == [2] * 4


def test_a_trial_refuses_it_and_a_later_one_rolls_back(start, device, write, tmp_path):
    write("feed.py", FEED % ("False", 1))
    run = start("p.yaml", *ENDLESS, device=device)
    run.wait_for_meta(y=2)
    write("feed.py", FEED % ("True", 1))
    run.wait_for_log("the stage 'model' failed on a copy of frame")
    write("feed.py", FEED % ("os.path.exists('fail')", 5))
    run.wait_for_meta(y=10)
    assert None not in values(run.records)
    (tmp_path / "fail").touch()
    run.wait_for_meta(y=2)
    failed = [each for each in run.stop(status=1) if "y" not in each["meta"]]
    assert {each["error"]["action"] for each in failed} == {"rollback"}
    assert run.log.count("error: back to version") == 1


def test_a_new_model_or_new_weights_reload_with_no_frame_lost(start, device, write, tmp_path):
    def save_weights_apart(factor):
        """The model's own file comes out the same for every factor."""
        folder = tmp_path / str(factor)
        folder.mkdir()
        apart = {"save_as_external_data": True, "location": "weights.bin", "size_threshold": 0}
        save_model(folder / "m.onnx", factor, **apart)
        (folder / "weights.bin").replace(tmp_path / "weights.bin")
        return folder / "m.onnx"

    write("feed.py", FEED % ("False", 1))
    run = start("p.yaml", *ENDLESS, device=device)
    run.wait_for_meta(y=2)
    save_weights_apart(3).replace(tmp_path / "m.onnx")
    run.wait_for_meta(y=3)
    save_weights_apart(4)
    run.wait_for_meta(y=4)
    write("feed.py", FEED % ("False", 2))
    run.wait_for_meta(y=8)
    assert set(values(run.stop())) == {2, 3, 4, 8}
    assert run.log.count("m.onnx runs on the built-in engine") == 3
