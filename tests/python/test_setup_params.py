"""Params that a script declares in `setup` alone."""

import numpy as np
import pytest

import kernhost as kh

pytestmark = pytest.mark.usefixtures("cpu")

PICTURE = np.zeros((4, 4), np.uint8)
SCRIPT = """
    from __future__ import annotations
    from pathlib import Path
    import kernhost as kh

    @kh.stage
    def stage(frame, gain: int = 2):
        frame.meta.update(gain=gain, setup=frame.setup)

    def setup(size: tuple[int, int], gain: ForMypy, pixel_format: str, scale: float = 0.5,
              note: Path = Path("note.txt"), fixed=7) -> ForMypy:
        return [size, gain, pixel_format, scale, note.read_text(), fixed]
"""


@pytest.fixture
def script(write):
    write("own/note.txt", "beside")
    return write("own/s.py", SCRIPT)


def test_they_are_converted_and_given_to_setup_alone(script):
    meta = kh.testing.Runner(script, {"size": [3, "4"], "gain": 5}).run(PICTURE).meta
    assert meta == {"gain": 5, "setup": [[3, 4], 5, "gray", 0.5, "beside", 7]}


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({}, "needs the param 'size'"),
        ({"size": [1, 1], "scale": "big"}, "the param 'scale' .* takes float, not 'big'"),
        ({"size": [1, 1], "scael": 1}, "no param 'scael'.*scale"),
        ({"size": [1, 1], "fixed": 1}, "no param 'fixed'"),
        ({"size": [1, 1], "pixel_format": "rgb"}, "no param 'pixel_format'"),
    ],
)
def test_they_are_checked_as_other_params_are(script, params, message):
    with pytest.raises(kh.InputError, match=message):
        kh.testing.Runner(script, params)


def test_each_source_may_have_its_own(script, write, command):
    write("p.yaml", """
        sources:
          - {uri: "scene:frames=1", name: a, params: {s: {size: [1, 2]}}}
          - {uri: "scene:frames=1", name: b, params: {s: {size: [3, 4]}}}
        stages: [script: own/s.py]
    """)  # fmt: skip
    records = command("run", "p.yaml", "--out", "-").records
    sizes = {each["source"]: each["meta"]["setup"][0] for each in records}
    assert sizes == {"a": [1, 2], "b": [3, 4]}


@pytest.mark.parametrize("call", ["batch", "batch, conf=0.5, iou=0.1", "batch, 0.5, 0.1"])
def test_a_stage_may_wrap_a_shipped_one_and_still_replay(write, call):
    script = write("wrap.py", f"""
        import kernhost as kh
        from detect import detect, setup

        @kh.stage(static=True, batch=True)
        def wrap(batch):
            detect({call})
    """)  # fmt: skip
    runner = kh.testing.Runner(script, {"conf": 0.5})
    head = {"output0": np.float32([[1, 1, 3, 3, 0.9, 0], [1, 1, 3, 3, 0.4, 1]])}
    recordings = []
    for _ in range(8):
        assert [each["class_id"] for each in runner.run(PICTURE, head).detections] == [0]
        recordings.append(runner.recordings)
    assert recordings[-1] == recordings[3]


@pytest.mark.parametrize("call", ["frame, typo=1", "frame, 1, 2"])
def test_a_call_with_what_is_no_param_is_a_type_error(call):
    script = {"kh": kh, "frame": kh.Frame.from_numpy(PICTURE)}
    exec("def setup(size: int = 1): pass\n@kh.stage\ndef stage(frame): pass", script)
    with pytest.raises(TypeError):
        eval(f"stage({call})", script)
