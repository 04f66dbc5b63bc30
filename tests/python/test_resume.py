"""A run of files that was broken gives the results of one that was not."""

import json
import os
import signal

import cv2
import pytest

from references import SHAPES

FRAMES = 80
SCENE = f"scene:frames={FRAMES},width=160,height=96"
OUTPUTS = ["out.mp4", "coco.json?format=coco", "labels/?format=yolo", "seen/"]

# Its state has each kind of thing that scripts keep there.
COUNTER = """
    import collections, dataclasses, os, time
    import kernhost as kh
    import helper

    kernels = kh.SourceModule("__global__ void add(int* total, int n) { *total += n; }")

    @dataclasses.dataclass
    class Tally:
        frames: int = 0

    @kh.stage
    def counter(frame, step: int = 1):
        with open("calls.txt", "a") as calls:
            calls.write(f"{frame.index} ")
        if not frame.state:
            frame.state.update(tally=Tally(), last=helper.Last(maxlen=3))
            frame.state["ids"] = collections.defaultdict(lambda: step)
        frame.state["tally"].frames += step
        frame.state["last"].append(frame.index)
        for each in frame.detections:
            frame.state["ids"][str(each.columns["track_id"])] += 1
        total = frame.state.array("total", 1, "int32")
        kernels.add(total, frame.index, grid=1, block=1)
        frame.report("total", total)
        frame.meta.update(frames=frame.state["tally"].frames, ids=frame.state["ids"])
        frame.meta["last"] = list(frame.state["last"])
        while frame.index == 60 and os.path.exists("hold"):
            time.sleep(0.01)
        time.sleep(0.015 * os.path.exists("slow"))
"""
PIPELINE = f"""
    sources: ['{SCENE}']
    stages: [script: letterbox, model: {SHAPES}, script: detect, script: track, script: counter.py]
"""


class Job:
    """Reads what the pipeline in `folder` has done."""

    def __init__(self, folder):
        self.folder = folder

    def results(self):
        video = cv2.VideoCapture(self.folder / "out.mp4")
        times = []
        while video.read()[0]:
            times.append(round(video.get(cv2.CAP_PROP_POS_MSEC)))
        files = [*self.folder.glob("*.json*"), *self.folder.glob("*/[!.]*.[tj][xp][tg]")]
        return times, {
            str(file.relative_to(self.folder)): file.read_bytes()
            for file in files
            if not file.name.startswith(".")
        }

    def take_calls(self):
        calls = list(map(int, (self.folder / "calls.txt").read_text().split()))
        (self.folder / "calls.txt").write_text("")
        return calls


@pytest.fixture
def job(write, tmp_path):
    write("counter.py", COUNTER)
    write("helper.py", "import collections\nclass Last(collections.deque): ...")
    write("p.yaml", PIPELINE)
    return Job(tmp_path)


RUN = ["run", "p.yaml", *(f"--out={each}" for each in ["out.jsonl", *OUTPUTS])]


@pytest.fixture
def unbroken(job, command, device):
    command("--device", device, *RUN)
    times, files = results = job.results()
    assert times == [40 * frame for frame in range(FRAMES)]
    assert json.loads(files["out.jsonl"].splitlines()[-1])["meta"]["frames"] == FRAMES
    assert len(files) == 2 + 2 * FRAMES
    job.take_calls()
    return results


@pytest.fixture
def held(job, start, write, device, tmp_path):
    """Starts a run that takes its time, and returns it when it is stuck on frame 60."""

    def held(*arguments):
        write("slow", "")
        write("hold", "")
        targets = [f"--out={each}" for each in OUTPUTS]
        run = start("p.yaml", *targets, "--hang-timeout=0", *arguments, device=device)
        run.wait(lambda: len(run.records) == 60, "60 records")
        (tmp_path / "slow").unlink()
        return run

    return held


def test_a_new_worker_goes_on_from_a_checkpoint(job, unbroken, held, tmp_path):
    run = held()
    job.take_calls()
    os.kill(run.workers[0], signal.SIGKILL)
    run.wait_for_log("starting a new worker")
    (tmp_path / "hold").unlink()
    assert run.process.wait(120) == 0, run.log
    assert job.results() == unbroken
    assert 0 < min(job.take_calls()) <= 60
    assert [each.name for each in tmp_path.glob("*.mp4")] == ["out.mp4"]


def test_resume_after_a_kill(job, unbroken, held, command, device, tmp_path):
    run = held()
    (worker,) = run.workers
    run.process.send_signal(signal.SIGSTOP)  # So that it starts no other.
    os.kill(worker, signal.SIGKILL)
    run.process.kill()
    run.process.wait()
    (tmp_path / "hold").unlink()
    with (tmp_path / "out.jsonl").open("a") as records:
        records.write('{"version":1,"source":"sce')
    job.take_calls()
    command("--device", device, *RUN, "--resume")
    assert job.results() == unbroken
    assert 0 < min(job.take_calls()) <= 60


def test_resume_after_a_stop_runs_no_frame_again(job, unbroken, command, device):
    for frames in (7, 7, 45):
        command("--device", device, *RUN, "--max-frames", frames, *["--resume"] * (frames > 7))
    assert job.take_calls() == [*range(7), *range(45)]
    command("--device", device, *RUN, "--resume")
    assert job.take_calls() == list(range(45, FRAMES))
    assert job.results() == unbroken
    command("--device", device, *RUN, "--resume")
    assert job.take_calls() == []
    assert job.results() == unbroken


@pytest.mark.parametrize("loss", ["the checkpoint", "the records' end", "another run"])
def test_resume_does_not_trust_a_checkpoint_that_no_longer_fits(job, command, tmp_path, loss):
    words = ["run", "p.yaml", "--out", "out.jsonl", "--max-frames"]
    records = tmp_path / "out.jsonl"
    command(*words, 12)
    expected = records.read_bytes()
    command(*words, 8, *["--out", "other.jsonl"] * (loss == "the checkpoint"))
    if loss == "the records' end":
        records.write_bytes(b"".join(expected.splitlines(keepends=True)[:3]))
    elif loss == "another run":
        command(*words, 10, "--set", "counter.step=5", "--out", "other.jsonl")
    command(*words, 12, "--resume")
    assert records.read_bytes() == expected


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ("script", "helper.py has changed"),
        ("param", "another pipeline, --model, --set"),
        ("sources", "other sources"),
        ("picture", "in has changed"),
    ],
)
def test_resume_refuses_to_mix_two_runs(job, command, write, tmp_path, change, words):
    command("run", "p.yaml", "--out", "in/", "--max-frames", 4)
    arguments = ["run", "p.yaml", "--source", "in", "--out", "out.jsonl"]
    command(*arguments, "--max-frames", 2)
    before = (tmp_path / "out.jsonl").read_bytes()
    if change == "script":
        write("helper.py", (tmp_path / "helper.py").read_text() + "\nedited = True")
    elif change == "picture":
        min((tmp_path / "in").glob("*.jpg")).unlink()
    more = {"param": ["--set", "counter.step=2"], "sources": ["--source", SCENE]}.get(change, [])
    assert words in command(*arguments, *more, "--resume", status=2).stderr
    assert (tmp_path / "out.jsonl").read_bytes() == before


def test_resume_goes_on_with_standard_output_and_with_each_source(job, command):
    sources = ["--source", "scene:frames=3,width=160,height=96", "--source", SCENE]
    words = ["run", "p.yaml", *sources, "--out", "-", "--max-frames"]

    def in_order(*runs):
        records = [record for run in runs for record in run.records]
        return sorted(records, key=lambda record: (record["source"], record["frame"]))

    expected = in_order(command(*words, 9))
    assert in_order(command(*words, 5), command(*words, 9, "--resume")) == expected


def test_state_that_cannot_be_saved_is_made_again_from_the_first_frame(command, write, tmp_path):
    write("s.py", """
        import os, time
        import kernhost as kh

        @kh.stage
        def stage(frame):
            frame.meta["next"] = next(frame.state.setdefault("squares", (n * n for n in range(99))))
            time.sleep(0.02)
            if frame.index == 25 and not os.path.exists("killed"):
                open("killed", "w").close()
                os.kill(os.getpid(), 9)
    """)  # fmt: skip
    finished = command("run", "s.py", "--source", "scene:frames=30,width=16,height=16", "--out=-")
    assert "starting a new worker" in finished.stderr
    assert [each["meta"]["next"] for each in finished.records] == [n * n for n in range(30)]
