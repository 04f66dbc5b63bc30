"""The ways in which files really change."""

import os
import shutil
import subprocess
import time

import pytest

from running import ENDLESS, tagging


def rename_over(path, text):
    path.with_suffix(".new").write_text(text)
    path.with_suffix(".new").rename(path)


def move_away_then_write(path, text):
    path.rename(path.with_suffix(".old"))
    time.sleep(0.05)
    path.write_text(text)


def truncate_then_write(path, text):
    path.write_text("")
    time.sleep(0.1)
    path.write_text(text)


def copy_slowly(path, text):
    """The first part is a valid script by itself, which must never run."""
    with path.open("w") as file:
        for part in (tagging("partial"), "del stage\n", text):
            file.write(part)
            file.flush()
            time.sleep(0.3)


def keep_size_and_time(path, text):
    before = path.stat()
    path.write_text(text)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.mark.parametrize("method", ["inotify", "poll"])
def test_each_way_of_saving_gives_one_reload(start, write, method):
    ways = [rename_over, move_away_then_write, truncate_then_write, copy_slowly, keep_size_and_time]
    script = write("s.py", tagging(0))
    run = start("s.py", *ENDLESS, env={"KERNHOST_WATCH": method})
    run.wait_for_meta(tag=0)
    for tag, save in enumerate(ways, 1):
        save(script, tagging(tag))
        run.wait_for_meta(tag=tag)
    script.touch()
    run.wait_for_frames(30)
    assert run.tags == list(range(len(ways) + 1))
    assert run.log.count("reloaded") == len(ways)
    assert "error" not in run.log


def pair(write, folder, tag):
    """Two files that work only together."""
    write(f"{folder}/helper.py", f"def {tag}(): pass")
    write(f"{folder}/s.py", tagging(tag, f"helper.{tag}()", "import helper"))


def test_several_files_at_once(start, write):
    pair(write, ".", "first")
    run = start("s.py", *ENDLESS)
    run.wait_for_meta(tag="first")
    pair(write, ".", "second")
    run.wait_for_meta(tag="second")
    assert run.tags == ["first", "second"]


def test_a_git_checkout_is_taken_whole(start, write, tmp_path):
    if not shutil.which("git"):
        pytest.skip("git is not installed")

    def git(*arguments):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.org"]
        subprocess.run(
            ["git", *identity, *arguments], cwd=tmp_path / "app", check=True, capture_output=True
        )

    for tag in ("first", "second"):
        pair(write, "app", tag)
        for arguments in (["init"], ["add", "."], ["commit", "-m", tag], ["tag", tag]):
            git(*arguments)
    # A filter that takes its time over each file, as a large checkout does.
    git("config", "filter.slow.smudge", "sleep 0.4; cat")
    write("app/.git/info/attributes", "*.py filter=slow")
    run = start("app/s.py", *ENDLESS)
    run.wait_for_meta(tag="second")
    git("checkout", "first")
    run.wait_for_meta(tag="first")
    assert "error" not in run.log


@pytest.mark.parametrize("script", ["config/s.py", "config/..data/s.py"])
def test_a_swapped_link_as_in_a_config_map(start, write, tmp_path, script):
    def publish(tag):
        pair(write, f"config/..{tag}", tag)
        (tmp_path / "config/..new").symlink_to(f"..{tag}")
        (tmp_path / "config/..new").rename(tmp_path / "config/..data")

    publish("first")
    for name in ("s.py", "helper.py"):
        (tmp_path / "config" / name).symlink_to(f"..data/{name}")
    run = start(script, *ENDLESS)
    run.wait_for_meta(tag="first")
    for old, new in [("first", "second"), ("second", "third")]:
        publish(new)
        shutil.rmtree(tmp_path / f"config/..{old}")
        run.wait_for_meta(tag=new)
    assert "error" not in run.log
