"""What follows an exception on a frame."""

import itertools

import numpy as np
import pytest

from running import ENDLESS, tagging

SCENE = ["--source", "scene:frames=5,width=32,height=32"]
ON_SIGNAL = "assert not os.path.exists('fail'), 'told to'"


def test_a_later_exception_rolls_back_with_the_state_and_the_old_data(start, write, tmp_path):
    def stage(tag, body):
        top = (
            "from pathlib import Path\nimport numpy\ndef setup(table): return numpy.load(table)[0]"
        )
        text = tagging(tag, f"frame.meta['table'] = frame.setup; {body}", top)
        return text.replace("amount: int = 1", "amount: int = 1, table: Path = Path('t.npy')")

    np.save(tmp_path / "t.npy", [1])
    write("s.py", stage("first", "pass"))
    write("after.py", "import kernhost as kh\n@kh.stage\ndef after(frame): pass")
    write("p.yaml", "stages: [script: s.py, script: after.py]")
    run = start("p.yaml", *ENDLESS)
    run.wait_for_meta(tag="first")
    write("s.py", stage("second", ON_SIGNAL))
    run.wait_for_meta(tag="second")
    (tmp_path / "fail").touch()
    run.wait_for_meta(tag="first")
    (tmp_path / "fail").unlink()
    np.save(tmp_path / "t.npy", [2])
    run.wait_for_meta(tag="second", table=2)
    (tmp_path / "fail").touch()
    run.wait_for_meta(tag="first", table=1)
    run.wait_for_frames(20)

    records = run.stop(status=1)
    assert run.tags == ["first", "second", "first", "second", "first"]
    marks = [mark for mark, _ in itertools.groupby(each.get("fallback") for each in records)]
    assert marks == [None, True, None, True]
    assert all(each["meta"]["tag"] == "first" for each in records if "fallback" in each)
    assert records[-1]["meta"]["count"] == len(records)
    failed = [each for each in records if "error" in each]
    assert len(failed) == run.log.count("error: back to version") == 2
    assert failed[0]["skipped"] == ["s", "after"]
    assert failed[0]["error"]["stage"] == "s"
    assert failed[0]["error"]["action"] == "rollback"
    assert "s.py:10: AssertionError: told to" in failed[0]["error"]["message"]


def test_skip_passes_over_the_stage_and_those_that_needed_it(run, write):
    write("a.py", tagging("a", "frame['made'] = [1.0]; assert frame.index != 2"))
    write(
        "b.py",
        "import kernhost as kh\n@kh.stage(static=True)\n"
        "def b(frame): frame.report('b', frame['made'])",
    )
    write(
        "c.py",
        "import kernhost as kh\n@kh.stage(static=True)\ndef c(frame): frame.report('c', [2.0])",
    )
    write("p.yaml", "stages: [{script: a.py, on_error: skip}, script: b.py, script: c.py]")
    finished = run("p.yaml", *SCENE)
    assert [each["meta"].get("b") for each in finished.records] == [1, 1, None, 1, 1]
    assert [each["meta"]["c"] for each in finished.records] == [2] * 5
    assert [each.get("skipped") for each in finished.records] == [
        None,
        None,
        ["a", "b"],
        None,
        None,
    ]
    assert finished.records[2]["error"]["action"] == "skip"
    assert finished.records[2]["error"]["stage"] == "a"


def test_a_stage_that_always_fails_does_not_flood_the_log(command, write):
    write("s.py", tagging("a", "1 / 0"))
    write("p.yaml", "stages: [{script: s.py, on_error: skip}]")
    finished = command(
        "run", "p.yaml", "--source", "scene:frames=50,width=16,height=16", "--out", "-"
    )
    assert len(finished.records) == 50
    assert finished.stderr.count("going on after error") == 2


def test_stop_does_not_roll_back(start, write, tmp_path):
    write("s.py", tagging("first"))
    write("p.yaml", "stages: [{script: s.py, on_error: stop}]")
    run = start("p.yaml", *ENDLESS)
    run.wait_for_meta(tag="first")
    write("s.py", tagging("second", ON_SIGNAL))
    run.wait_for_meta(tag="second")
    (tmp_path / "fail").touch()
    assert run.process.wait(120) == 1
    assert run.records[-1]["error"]["action"] == "stop"


@pytest.mark.parametrize("line", ["{script: nms, on_error: retry}", "{stages: [], on_error: skip}"])
def test_a_wrong_on_error_gets_its_line(command, write, line):
    write("p.yaml", f"stages:\n  - {line}")
    stderr = command("check", "p.yaml", status=2).stderr
    assert "p.yaml:2: " in stderr
    assert "on_error" in stderr
