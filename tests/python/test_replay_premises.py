"""A static stage that reads a changing Python value gives what it would give with no replay."""

import re
import shutil
import textwrap
import threading

import numpy as np
import pytest

import _kernhost
import kernhost as kh
from references import SHAPES

pytestmark = pytest.mark.usefixtures("device")

PICTURE = np.zeros((2, 2), np.uint8)
SOURCE = "__global__ void put(long long* out, long long value) { *out = value; }"
# Past the point at which the host gives up recording.
FRAMES = 45


def script(top, body, params=""):
    """A static stage that reports the `value` that `body` works out."""
    return (
        f"import kernhost as kh\nkernels = kh.SourceModule({SOURCE!r})\n{top}\n"
        f"@kh.stage(static=True)\ndef stage(frame{params}):\n{textwrap.indent(body, '    ')}\n"
        "    kernels.put(frame.array('report.value', 1, 'int64'), value, threads=1)\n"
    )


def values_of(runner, frames=FRAMES):
    return [runner.run(PICTURE).meta["value"] for _ in range(frames)]


HELPER = """
n = 0
seen = []
def following():
    global n
    n += 1
    return n
"""
CLASS = """
class Counter:
    n = 0
    def __call__(self):
        self.n += 1
        return self.n
"""
COUNTERS = {
    "global": ("n = 0", "global n\nn += 1\nvalue = n"),
    "new global": ("", "global n\nn = globals().get('n', 0) + 1\nvalue = n"),
    "nonlocal": (
        "def make():\n n = 0\n def f():\n  nonlocal n\n  n += 1\n  return n\n return f\nf = make()",
        "value = f()",
    ),
    "list": ("seen = []", "seen.append(0)\nvalue = len(seen)"),
    "nested dict": ("d = {'a': [{'n': 0}]}", "d['a'][0]['n'] += 1\nvalue = d['a'][0]['n']"),
    "set": ("s = set()", "s.add(len(s))\nvalue = len(s)"),
    "deque": ("import collections\nq = collections.deque(range(1, 99))", "value = q.popleft()"),
    "object": (CLASS + "counter = Counter()", "value = counter()"),
    "class": (CLASS, "Counter.n += 1\nvalue = Counter.n"),
    "slots": ("class C:\n __slots__ = ('n',)\nc = C()\nc.n = 0", "c.n += 1\nvalue = c.n"),
    "getattr": (
        "import types\no = types.SimpleNamespace(n=0)",
        "o.n += 1\nvalue = getattr(o, 'n')",
    ),
    "stage's attribute": ("", "stage.n = getattr(stage, 'n', 0) + 1\nvalue = stage.n"),
    "default": ("def f(n=[0]):\n n[0] += 1\n return n[0]", "value = f()"),
    "numpy": ("import numpy as np\na = np.zeros(3, int)", "a[1] += 1\nvalue = a.sum()"),
    "ctypes": ("import ctypes\nc = ctypes.c_int()", "c.value += 1\nvalue = c.value"),
    "iterator": ("import itertools\nit = itertools.count(1)", "value = next(it)"),
    "generator": ("g = (n for n in range(1, 99))", "for value in g:\n break"),
    "setup": ("def setup():\n return [0]", "frame.setup[0] += 1\nvalue = frame.setup[0]"),
    "cached": (
        "import functools\n@functools.cache\ndef box():\n return [0]",
        "box()[0] += 1\nvalue = box()[0]",
    ),
    "helper's function": ("from helper import following", "value = following()"),
    "helper's global": ("import helper", "helper.n += 1\nvalue = helper.n"),
    "late import": ("", "import helper\nhelper.n += 1\nvalue = helper.n"),
    "added, then read": (
        "n = 0\ndef read():\n return n",
        "global n\nn += 1\nvalue = read()",
    ),
}


@pytest.mark.parametrize("kind", COUNTERS)
def test_a_stage_that_counts_gives_each_number(write, kind):
    write("helper.py", HELPER)
    runner = kh.testing.Runner(write("s.py", script(*COUNTERS[kind])))
    assert values_of(runner) == list(range(1, FRAMES + 1))


def test_a_list_among_the_params_may_change(write):
    path = write("s.py", script("", "n[0] += 1\nvalue = n[0]", ", n: list[int]"))
    assert values_of(kh.testing.Runner(path, {"n": [5]}), 3) == [6, 7, 8]


def test_data_nested_in_the_state_may_change(write):
    path = write("s.py", script("", "frame.state['n'][0] += 1\nvalue = frame.state['n'][0]"))
    runner = kh.testing.Runner(path, check_replay=False)
    # As an earlier version, which was not static, would have left it.
    runner._replayed.rig.version().stages["s"].states[0]["n"] = [5]
    assert values_of(runner, 3) == [6, 7, 8]


@pytest.mark.parametrize(
    ("top", "value"),
    [
        ("import time", "time.monotonic_ns()"),
        ("from datetime import datetime", "int(datetime.now().timestamp() * 1e6)"),
        ("import random", "random.randrange(2**62)"),
        ("import uuid", "uuid.uuid4().int % 2**62"),
        ("import numpy as np", "np.random.randint(2**62)"),
        ("import numpy as np", "np.random.default_rng().integers(2**62)"),
        ("import numpy as np\nrng = np.random.default_rng(1)", "rng.integers(2**62)"),
    ],
)
def test_the_clock_and_chance_do_not_freeze(write, top, value):
    runner = kh.testing.Runner(write("s.py", script(top, f"value = {value}")))
    assert len(set(values_of(runner, 6))) == 6


def test_a_file_is_read_again(write):
    file = write("n.txt", "0")
    runner = kh.testing.Runner(write("s.py", script("", f"value = int(*open({str(file)!r}))")))
    for number in range(3):
        file.write_text(str(number))
        assert values_of(runner, 1) == [number]


@pytest.mark.parametrize("value", ["os.getenv('LEVEL')", "os.environ['LEVEL']"])
def test_the_environment_may_change(write, monkeypatch, value):
    runner = kh.testing.Runner(write("s.py", script("import os", f"value = int({value})")))
    for number in range(3):
        monkeypatch.setenv("LEVEL", str(number))
        assert values_of(runner, 2) == [number] * 2


HARMLESS = {
    "counter": ("calls = 0", "global calls\ncalls += 1\nprint('call', calls)\nvalue = 7", 1),
    "counter in words": ("calls = 0", "global calls\ncalls = calls + 1\nvalue = 7", 1),
    "counter in a dict": ("stats = {'calls': 0}", "stats['calls'] += 1\nvalue = 7", 1),
    "counter in an object": (CLASS + "c = Counter()\nc.n, c.v = 0, 7", "c.n += 1\nvalue = c.v", 1),
    "counter in a helper": ("import helper", "helper.n += 1\nvalue = 7", 1),
    "log": ("import logging", "logging.getLogger('s').warning('called')\nvalue = 7", 1),
    "written file": ("", "with open(__file__ + '.log', 'a') as f:\n f.write('x')\nvalue = 7", 1),
    "constants": (
        "import math, numpy as np\nT = {'a': [np.arange(4)]}",
        "value = int(np.sum(T['a'][0]) + math.cos(0))",
        1,
    ),
    "memo": ("memo = {}", "value = memo.setdefault(frame.width, 7)", 2),
    "cached file": (
        "import functools\n@functools.lru_cache(4)\ndef f():\n return len(open(__file__).read(7))",
        "value = f()",
        2,
    ),
    "lazy kernels": (
        "own = None",
        f"global own\nown = own or kh.SourceModule({SOURCE!r})\nvalue = 7\n"
        "own.put(kh.empty(1, 'int64'), 0, threads=1)",
        2,
    ),
}


@pytest.mark.filterwarnings("ignore::ResourceWarning")
@pytest.mark.parametrize("kind", HARMLESS)
def test_harmless_changes_leave_the_stage_replaying(write, kind):
    top, body, recordings = HARMLESS[kind]
    write("helper.py", HELPER)
    runner = kh.testing.Runner(write("s.py", script(top, body)))
    assert values_of(runner, 8) == [7] * 8
    assert runner.recordings == recordings


def test_an_array_made_on_first_use_lasts():
    kernels = kh.SourceModule("__global__ void increment(int* value) { *value += 1; }")
    total = None

    @kh.stage(static=True)
    def count(frame):
        nonlocal total
        if total is None:
            total = kh.zeros(1, "int32")
        kernels.increment(total, threads=1)
        frame.report("value", total)

    assert values_of(kh.testing.Runner(count), 5) == [1, 2, 3, 4, 5]


def test_a_change_between_frames_costs_one_recording():
    kernels, levels, table = kh.SourceModule(SOURCE), [1], np.zeros(2, int)

    @kh.stage(static=True)
    def stage(frame):
        kernels.put(frame.array("report.value", 1, "int64"), levels[0] + table[1], threads=1)

    runner = kh.testing.Runner(stage)
    assert values_of(runner, 3) == [1] * 3
    thread = threading.Thread(target=levels.insert, args=(0, 20))
    thread.start()
    thread.join()
    assert values_of(runner, 3) == [20] * 3
    table[1] = 300
    assert values_of(runner, 3) == [320] * 3
    assert runner.recordings == 3


def run_values(run, target, frames, *more):
    finished = run(
        target, "--verbose", "--source", f"scene:frames={frames},width=32,height=32", *more
    )
    counts = {name: int(n) for name, n in re.findall(r"(\w[\w ]*): (\d+)(?=,|\n)", finished.stderr)}
    return [each["meta"].get("value") for each in finished.records], counts, finished


def test_a_stage_that_never_settles_leaves_its_neighbours_replaying(run, write):
    write("s.py", script(*COUNTERS["global"]))
    write("p.yaml", f"stages: [script: letterbox, script: s.py, model: {SHAPES}, script: detect]")
    values, counts, finished = run_values(run, "p.yaml", 100)
    assert values == list(range(1, 101))
    assert counts["recordings"] <= 32 + 4
    assert "'s' is called for every frame from here on, because it changes 'n'" in finished.stderr


@pytest.mark.parametrize(
    ("change", "read"),
    [
        ("helper.n = frame.index // 10", "helper.n"),
        ("helper.seen[:] = [0] * (frame.index // 10)", "len(helper.seen)"),
    ],
)
def test_another_stage_changes_what_a_static_one_reads(run, write, change, read):
    write("helper.py", HELPER)
    write("a.py", f"import helper, kernhost as kh\n@kh.stage\ndef a(frame): {change}")
    write("s.py", script("import helper", f"value = {read}"))
    values, counts, _ = run_values(run, write("p.yaml", "stages: [script: a.py, script: s.py]"), 40)
    assert values == [index // 10 for index in range(40)]
    assert counts["recordings"] <= 4 * 2


def test_another_stage_reads_what_a_static_one_counts(run, write):
    write("helper.py", HELPER)
    write("s.py", script("from helper import seen", "seen.append(0)\nvalue = 0"))
    write("b.py", """
        import helper, kernhost as kh

        @kh.stage
        def b(frame):
            frame.meta["count"] = len(helper.seen)
    """)  # fmt: skip
    *_, finished = run_values(run, write("p.yaml", "stages: [script: s.py, script: b.py]"), 10)
    assert [each["meta"]["count"] for each in finished.records] == list(range(1, 11))


@pytest.mark.parametrize("holder", ["{0: 1}", "[1]"])
def test_a_scripts_thread_changes_what_it_reads(start, write, device, holder):
    top = f"""
import os, threading, time
level = {holder}
def wait():
    while not os.path.exists("go"):
        time.sleep(0.01)
    level[0] = 2
threading.Thread(target=wait, daemon=True).start()
"""
    write("s.py", script(top, "value = level[0]"))
    source = ["--source", "scene:width=32,height=32", "--loop", "--realtime"]
    running = start("s.py", *source, device=device)
    running.wait_for_meta(value=1)
    running.wait_for_frames(5)
    write("go", "")
    running.wait_for_meta(value=2)
    running.stop()


def test_a_pure_stage_replays_while_a_thread_keeps_the_gil(start, write, device):
    # A call through PyDLL does not release the GIL, so no Python runs until the file "done" exists.
    top = """
import ctypes, os, threading, time
LEVELS = {"a": 7}
def hold():
    while not os.path.exists("go"):
        time.sleep(0.01)
    ctypes.PyDLL(None).system(b"echo holding >&2; while [ ! -e done ]; do sleep 0.05; done")
threading.Thread(target=hold, daemon=True).start()
"""
    write("s.py", script(top, "value = LEVELS['a']"))
    source = ["--source", "scene:width=32,height=32", "--loop", "--realtime"]
    running = start("s.py", *source, device=device)
    try:
        running.wait_for_frames(8)
        write("go", "")
        running.wait_for_log("holding")
        running.wait_for_frames(8)
    finally:
        write("done", "")
    running.stop()


def test_copies_of_the_shipped_scripts_replay_as_they_do(run, write, tmp_path):
    shutil.copytree(_kernhost.shipped_scripts(), tmp_path, dirs_exist_ok=True)
    stages = f"script: letterbox.py, model: {SHAPES}, script: detect.py, script: draw.py"
    _, counts, _ = run_values(run, write("p.yaml", f"stages: [{stages}]"), 12)
    # One for each lane, and one more because `draw` fills a cache.
    assert (counts["recordings"], counts["replays"]) == (3, 9)
