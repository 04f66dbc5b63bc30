"""An app in the field: overlays, damaged copies, and clearing what it has unpacked."""

import os
import shutil
import signal
import subprocess

import pytest

from bundles import NO_COMPILERS, execute, write_files
from running import ENDLESS, Running, tagging
from servers import wait_until

ONE_FRAME = ["--source", "scene:frames=1", "--out", "-"]
KERNEL = 'kernels = kh.SourceModule("__global__ void idle() {}")'


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    made = tmp_path_factory.mktemp("field")
    yield made
    shutil.rmtree(made)


@pytest.fixture(scope="module")
def bundled(kernhost_file, folder):
    def bundled(tag):
        write_files(folder, {"stage.py": tagging(tag, top=KERNEL)})
        words = ["--device", "cpu", "bundle", "stage.py", "-o", tag]
        execute(kernhost_file, *words, folder=folder, env=os.environ)
        return folder / tag

    return bundled


@pytest.fixture(scope="module")
def app(bundled):
    return bundled("bundled")


@pytest.fixture
def env(folder):
    return {"KERNHOST_CACHE": str(folder / "cache")}


@pytest.fixture
def running(app, env, tmp_path):
    started = []

    def running(*words):
        started.append(Running([app, *ENDLESS, *words], tmp_path, env | NO_COMPILERS))
        return started[-1]

    yield running
    for each in started:
        each.process.kill()
        each.process.wait()


def test_an_overlay_reloads_rolls_back_and_gives_way(app, env, running, tmp_path, write):
    execute(app, "extract", "edits", folder=tmp_path, env=env)
    assert (tmp_path / "edits/stage.py").read_text() == tagging("bundled", top=KERNEL)
    run = running("--overlay", "edits")
    run.wait_for_meta(tag="bundled")

    write("edits/added.py", "TAG = 'edited'")
    write(
        "edits/stage.py",
        tagging("x", "frame.meta['tag'] = TAG", f"from added import TAG\n{KERNEL}"),
    )
    run.wait_for_meta(tag="edited")
    write("edits/stage.py", tagging("late", "assert next(calls) < 3", "calls = iter(range(9))"))
    run.wait_for_log("AssertionError")
    run.wait_for_meta(tag="edited")
    write("edits/stage.py", tagging("kernel", top=KERNEL.replace("idle", "other")))
    run.wait_for_log("not among the app's precompiled ones")

    (tmp_path / "edits/stage.py").unlink()
    run.wait_for_meta(tag="bundled")
    run.stop(status=1)  # It fell back on a file's frames.
    assert run.tags == ["bundled", "edited", "late", "edited", "bundled"]


def test_extract_replaces_nothing_and_a_missing_overlay_is_refused(app, env, write, tmp_path):
    edited = write("edits/stage.py", "mine")
    assert "differs" in execute(app, "extract", edited.parent, env=env, status=2).stderr
    assert [each.read_text() for each in edited.parent.iterdir()] == ["mine"]
    done = execute(app, *ONE_FRAME, "--overlay", tmp_path / "gone", env=env, status=2)
    assert "there is no such folder" in done.stderr


@pytest.mark.parametrize("damage", ["cut short", "in the app", "in the runtime"])
def test_a_damaged_app_is_refused_though_a_whole_one_has_run(app, env, tmp_path, damage):
    execute(app, *ONE_FRAME, env=env)
    content = bytearray(app.read_bytes())
    if damage == "cut short":
        del content[-1000:]
    else:
        content[-200 if damage == "in the app" else len(content) // 2] ^= 1
    copy = tmp_path / "copy"
    copy.write_bytes(content)
    copy.chmod(0o755)
    done = execute(copy, *ONE_FRAME, env=env, status=2)
    assert ("is damaged" in done.stderr, done.stdout) == (True, "")
    copy.unlink()


def test_a_start_that_is_killed_while_unpacking_does_no_harm(app, tmp_path):
    env = {"KERNHOST_CACHE": str(tmp_path / "cache")}
    with subprocess.Popen([app, *ONE_FRAME], env=env) as first:
        wait_until(lambda: any(tmp_path.glob("cache/runtimes/scratch-*/*")), "unpacking")
        first.send_signal(signal.SIGKILL)
    assert execute(app, *ONE_FRAME, env=env).records[0]["meta"]["tag"] == "bundled"
    assert not list(tmp_path.glob("cache/*/scratch-*"))
    shutil.rmtree(tmp_path / "cache")


def test_old_apps_are_cleared_but_not_one_in_use(bundled, env, running, folder):
    run = running()
    run.wait_for_meta(tag="bundled")
    for tag in "abcd":
        assert execute(bundled(tag), *ONE_FRAME, env=env).records[0]["meta"]["tag"] == tag
    scripts = [each.read_text() for each in folder.glob("cache/apps/*/files/stage.py")]
    assert sorted(scripts) == sorted(tagging(tag, top=KERNEL) for tag in ("bundled", *"bcd"))
    run.wait_for_frames()
    run.stop()
