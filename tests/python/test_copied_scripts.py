"""A user's copy of a shipped script, with and without a copy of its kernels."""

import os
import shutil
import signal

import pytest

from bundles import NO_COMPILERS, execute
from references import ROOT
from running import ENDLESS

SCRIPTS = ROOT / "scripts"
SCORES = """
    import kernhost as kh

    @kh.stage
    def scores(frame):
        frame["output0"] = kh.to_device([0.25, 0.75], "float32")
"""


@pytest.fixture
def project(tmp_path, write):
    shutil.copy(SCRIPTS / "classify.py", tmp_path)
    write("scores.py", SCORES)
    return write("p.yaml", "stages: [script: scores.py, script: classify.py]")


def kernel_that_numbers_classes_from(first):
    text = (SCRIPTS / "kernels/classify.cu").read_text()
    assert text.count("] = k;") == 1
    return text.replace("] = k;", f"] = k + {first};")


def best_class(records):
    return records[-1]["detections"][0]["class_id"] if records else None


def test_every_script_compiles_as_a_copy_with_nothing_beside_it(command, write, tmp_path):
    names = [file.stem for file in (SCRIPTS / "kernels").glob("*.cu")]
    for name in names:
        shutil.copy(SCRIPTS / f"{name}.py", tmp_path)
    write("every.py", f"import {', '.join(names)}\nimport kernhost\n@kernhost.stage\ndef s(f): ...")
    assert "warning" not in command("check", "every.py", "--arch", "sm_90").stderr


def test_a_copy_of_the_kernels_comes_first_and_is_reloaded(project, write, start):
    running = start(project, *ENDLESS)
    running.wait(lambda: best_class(running.records) == 1, "the shipped kernel")
    copy = write("kernels/classify.cu", kernel_that_numbers_classes_from(10))
    running.process.send_signal(signal.SIGHUP)
    running.wait(lambda: best_class(running.records) == 11, "the copy")
    copy.write_text(kernel_that_numbers_classes_from(20))
    running.wait(lambda: best_class(running.records) == 21, "the edited copy")
    copy.unlink()
    running.wait(lambda: best_class(running.records) == 1, "the shipped kernel again")
    running.stop()


def test_a_bundle_takes_the_copy_and_an_overlay_replaces_it(project, write, command, tmp_path):
    copy = write("kernels/classify.cu", kernel_that_numbers_classes_from(10))
    command("bundle", project, "-o", "app", "--device", "cpu")
    copy.unlink()
    words = [tmp_path / "app", "--source", "scene:frames=1", "--out", "-"]
    env = {"KERNHOST_CACHE": str(tmp_path / "cache")}
    assert best_class(execute(*words, env=env | NO_COMPILERS).records) == 11

    write("overlay/kernels/classify.cu", kernel_that_numbers_classes_from(20))
    env["PATH"] = os.environ["PATH"]
    assert best_class(execute(*words, "--overlay", tmp_path / "overlay", env=env).records) == 21
