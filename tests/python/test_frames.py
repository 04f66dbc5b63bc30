"""What a stage can do with its frame, through the real runner."""

import numpy as np
import pytest

import kernhost as kh
from references import SHAPES, noise

pytestmark = pytest.mark.usefixtures("device")

SCENE = "scene:frames=12,width=64,height=48"


def test_the_contracts_example(run, write):
    write("brighten.py", '''
        import kernhost as kh

        kernels = kh.SourceModule(r"""
        __global__ void brighten(unsigned char* luma, int pitch, int width, int height,
                                 int amount) {
            int x = blockIdx.x * blockDim.x + threadIdx.x;
            int y = blockIdx.y * blockDim.y + threadIdx.y;
            if (x < width && y < height)
                luma[y * pitch + x] = min(255, luma[y * pitch + x] + amount);
        }
        """)

        @kh.stage
        def brighten(frame: kh.Frame, amount: int = 20) -> None:
            luma = frame.planes[0]
            before = luma.numpy()
            kernels.brighten(luma, luma.strides[0], frame.width, frame.height, amount,
                             threads=(frame.width, frame.height))
            frame.meta["gain"] = (luma.numpy() - before).max()
            print("not a record")
    ''')  # fmt: skip
    write("p.yaml", f"""
        version: 1
        sources:
          - "{SCENE}"
          - {{uri: "{SCENE}", name: gate, params: {{brighten: {{amount: 50}}}}}}
        stages:
          - script: brighten.py
            params: {{amount: 30}}
    """)  # fmt: skip
    records = run("p.yaml").records
    for source, gain in [(SCENE, 30), ("gate", 50)]:
        assert [each for each in records if each["source"] == source] == [
            {"version": 1, "source": source, "frame": index, "time": index / 25, "width": 64}
            | {"height": 48, "detections": [], "meta": {"gain": gain}}
            for index in range(12)
        ]


def test_a_kept_array_is_never_overwritten(run, write):
    write("keep.py", """
        import kernhost as kh

        @kh.stage
        def keep(frame):
            kept = frame.state.setdefault("kept", [])
            for array in frame.planes[0], frame["images"], frame["output0"], frame.detections.boxes:
                kept.append((array, array.numpy()))
            frame.meta["intact"] = all((array.numpy() == copy).all() for array, copy in kept)
    """)  # fmt: skip
    stages = f"script: letterbox, model: {SHAPES}, script: detect"
    write("keeping.yaml", f"stages: [{stages}, script: keep.py]")
    kept = run("keeping.yaml", "--source", SCENE).records
    assert all(each.pop("meta")["intact"] for each in kept)
    plain = run("detect", "--source", SCENE).records
    assert [each["detections"] for each in kept] == [each["detections"] for each in plain]
    assert all(each["detections"] for each in plain)


def test_a_frame_is_not_usable_after_its_stage():
    frames = []
    kh.testing.Runner(kh.stage(lambda frame: frames.append(frame))).run(noise(2, 2))
    with pytest.raises(kh.Error, match="after its stage returned"):
        frames[0].planes  # noqa: B018


def test_meta_takes_numpy_and_device_values_beside_reports():
    @kh.stage
    def annotate(frame):
        frame.meta.update(text="猫\n", bad=float("nan"), nested={1: (np.int8(2), np.eye(1))})
        frame.meta["device"] = kh.to_device([1, 2])
        frame.report("matrix", np.float16([[0.5, np.inf]]))
        frame.report("flag", kh.full(1, 1, "bool"))

    assert kh.testing.Runner(annotate).run(noise(2, 2)).meta == {
        "text": "猫\n",
        "bad": None,
        "nested": {"1": [2, [[1.0]]]},
        "device": [1, 2],
        "matrix": [[0.5, None]],
        "flag": True,
    }


def test_meta_that_json_cannot_hold_names_the_key():
    runner = kh.testing.Runner(kh.stage(lambda frame: frame.meta.update(seen={1})))
    with pytest.raises(kh.Error, match=r"frame.meta\['seen'\] holds a set"):
        runner.run(noise(2, 2))


def test_edits_to_detections_reach_the_record():
    @kh.stage
    def edit(frame):
        assert frame.detections is None
        boxes = [[0, 0, 5, 5], [1, 1, 2, 2], [-3, 2, 99, 4]]
        found = frame.set_detections(boxes, [0.5, 0.1, 0.75], [0, 1, 7], labels=["a", "b"])
        found.add_column("point", "int16", (2,))[:3] = [[1, 2], [3, 4], [5, -6]]
        found.keep([each.label != "b" for each in found])
        assert list(found)[1] == kh.Detection(7, "7", 0.75, (-3, 2, 99, 4), {"point": [5, -6]})

    assert kh.testing.Runner(edit).run(noise(10, 20)).detections == [
        {"class_id": 7, "label": "7", "score": 0.75, "box": [0, 2, 20, 4], "point": [5, -6]},
        {"class_id": 0, "label": "a", "score": 0.5, "box": [0, 0, 5, 5], "point": [1, 2]},
    ]


def test_a_count_past_the_capacity_is_held_to_it():
    @kh.stage
    def overflow(frame):
        frame.new_detections(3).count[0] = 1000

    assert len(kh.testing.Runner(overflow).run(noise(2, 2)).detections) == 3


def test_a_misspelt_array_gets_a_suggestion():
    runner = kh.testing.Runner(kh.stage(lambda frame: frame["imagse"]))
    with pytest.raises(
        kh.Error, match="no earlier stage made an array 'imagse'; did you mean 'images'"
    ):
        runner.run(noise(2, 2), {"images": [1]})


def test_records_use_the_final_picture():
    @kh.stage(static=True)
    def halve(frame):
        small = frame.new_image(width=frame.width // 2, height=frame.height // 2)
        small.planes[0][...] = frame.planes[0][::2, ::2]
        frame.image = small

    runner = kh.testing.Runner(halve)
    for seed in range(2):
        result = runner.run(noise(6, 8, seed=seed))
        assert (result.record["width"], result.record["height"]) == (4, 3)
        np.testing.assert_array_equal(result.to_rgb(), noise(6, 8, seed=seed)[::2, ::2])


def test_frames_and_batches_see_each_others_arrays(write):
    write("each.py", """
        import kernhost as kh

        @kh.stage(static=True)
        def each(frame):
            frame["first"] = frame.planes[0][0, 0]
    """)  # fmt: skip
    write("all.py", """
        import kernhost as kh

        @kh.stage(static=True, batch=True)
        def together(batch):
            batch.report("swapped", batch["first"][::-1])
    """)  # fmt: skip
    runner = kh.testing.Runner(write("p.yaml", "stages: [script: each.py, script: all.py]"))
    for levels in [(1, 2, 3), (4, 5, 6)]:
        results = runner.run_batch([np.full((n, n), n, np.uint8) for n in levels])
        assert tuple(each.meta["swapped"] for each in results) == levels[::-1]


def test_a_stage_can_be_called_on_a_lone_frame():
    @kh.stage
    def total(frame, step: int = 1):
        frame.state["total"] = frame.state.get("total", 0) + step
        frame.meta["at"] = frame.index

    frame = kh.Frame.from_numpy(noise(2, 2), index=7)
    total(frame)
    total(frame, step=4)
    assert (frame.state, frame.meta) == ({"total": 5}, {"at": 7})
