"""The threads and exit handlers of scripts finish their work."""

import signal

import pytest

from running import ENDLESS, tagging

SCENE = ["--source", "scene:frames=3,width=16,height=16"]
NOTING = """
    import atexit, concurrent.futures, threading

    def note(word):
        with open("notes.txt", "a") as notes:
            notes.write(f"{word} ")

    def note_after_the_run(word):
        threading.main_thread().join()
        note(word)

    def note_when_told(word):
        while not os.path.exists("go"):
            time.sleep(0.01)
        note(word)
"""


def notes(folder):
    file = folder / "notes.txt"
    return file.read_text().split() if file.exists() else []


def test_the_run_waits_for_threads_and_then_calls_exit_handlers(command, write, tmp_path):
    top = f"""{NOTING}
    pool = concurrent.futures.ThreadPoolExecutor(1)
    pool.submit(time.sleep, 0.5)
    threading.Thread(target=note_after_the_run, args=["thread"]).start()
    threading.Thread(target=time.sleep, args=[1000], daemon=True).start()
    atexit.register(note, "second")
    atexit.register(note, word="first")
    """
    write("s.py", tagging("a", "pool.submit(note, frame.index)", top))
    command("run", "s.py", *SCENE)
    assert sorted(notes(tmp_path)[:4]) == ["0", "1", "2", "thread"]
    assert notes(tmp_path)[4:] == ["first", "second"]


def test_a_reload_keeps_a_thread_working_and_ends_the_old_version(start, write, tmp_path):
    def version(tag, body="pass"):
        top = f"""{NOTING}
    threading.Thread(target=note_when_told, args=["thread-{tag}"]).start()
    atexit.register(note, "exit-{tag}")
    """
        write("s.py", tagging(tag, body, top))

    version("a")
    run = start("s.py", *ENDLESS)
    run.wait_for_meta(tag="a")
    version("b")
    run.wait(lambda: notes(tmp_path) == ["exit-a"], "the first version's handler")
    run.process.send_signal(signal.SIGINT)
    run.wait_for_log("waiting for a script's thread", count=2)
    write("go", "")
    assert run.process.wait(120) == 0, run.log
    assert sorted(notes(tmp_path)[1:3]) == ["thread-a", "thread-b"]
    assert notes(tmp_path)[3:] == ["exit-b"]


def test_an_exit_handler_that_fails_gives_status_1(command, write):
    write("s.py", tagging("a", top="import atexit\natexit.register(lambda: 1 / 0)"))
    assert "s.py:4: ZeroDivisionError" in command("run", "s.py", *SCENE, status=1).stderr


@pytest.mark.parametrize(("words", "status"), [("check s.py", 0), ("run s.py --source no.mp4", 2)])
def test_no_exit_handler_runs_unless_a_run_began(command, write, tmp_path, words, status):
    write("s.py", tagging("a", top=f"{NOTING}\n    atexit.register(note, 'exit')"))
    command(*words.split(), status=status)
    assert notes(tmp_path) == []
