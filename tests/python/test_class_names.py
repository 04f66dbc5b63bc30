"""Files of class names, and the category ids that COCO results give their classes."""

import json
import runpy
from pathlib import Path

import numpy as np
import pytest

import _kernhost
import kernhost as kh
from heads import blank, constant_model

COCO = runpy.run_path(Path(_kernhost.shipped_scripts()) / "class_names.py")["COCO"]
COCO_IDS = [n for n in range(1, 91) if n not in (12, 26, 29, 30, 45, 66, 68, 69, 71, 83)]
DARKNET = {
    "motorcycle": "motorbike",
    "airplane": "aeroplane",
    "couch": "sofa",
    "potted plant": "pottedplant",
    "dining table": "diningtable",
    "tv": "tvmonitor",
}


def one_of_each(classes):
    """A v8 head with a box for each class."""
    head = np.zeros((4 + classes, 8400), np.float32)
    head[:4, :classes] = 50
    head[4:, :classes] = np.eye(classes) * 0.9
    return {"output0": head}


def labels_found(**params):
    result = kh.testing.Runner("detect", params).run(blank((64, 64)), one_of_each(3))
    return [(each["class_id"], each["label"]) for each in result.detections]


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("names.txt", b"", "names.txt: has no names"),
        ("names.txt", b"\xef\xbb\xbf \r\n\r\n", "names.txt: has no names"),
        ("names.txt", b"a\n\nb\n", "names.txt:2: this line is empty"),
        ("names.txt", b"a\nb\n", "names.txt: 2 labels were given for 3 classes"),
        ("names.txt", b"a\nb\nc\nd\n", "names.txt: 4 labels were given for 3 classes"),
        ("names.txt", "a\nb\nc".encode("utf-16-le"), "not UTF-8"),
        ("data.yaml", b"names:\n- a\n- b\n", "data.yaml: is not a plain list"),
    ],
)
def test_a_file_that_does_not_name_each_class_is_refused(cpu, tmp_path, name, content, words):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(kh.InputError, match=words):
        labels_found(labels=tmp_path / name)


def test_an_empty_list_is_refused(cpu):
    with pytest.raises(kh.InputError, match="the param 'labels' is empty"):
        labels_found(labels=[])


def test_an_end_to_end_model_is_held_to_its_own_count_of_classes(cpu, tmp_path):
    model = tmp_path / "m.onnx"
    constant_model(model, [np.zeros((300, 6), np.float32)], names={0: "a", 1: "b"}, end2end=True)
    pipeline = tmp_path / "p.yaml"
    pipeline.write_text("stages: [script: letterbox, model: m.onnx, script: detect]")
    with pytest.raises(kh.InputError, match="1 labels were given for 2 classes"):
        kh.testing.Runner(pipeline, {"detect.labels": ["x"]})


def test_a_name_picks_every_class_that_has_it(device):
    found = labels_found(labels=["crane", "dog", "crane"], classes="crane")
    assert found == [(0, "crane"), (2, "crane")]


@pytest.fixture
def categories(command, write, tmp_path):
    def categories(labels, status=0):
        write("s.py", f"""
            import kernhost as kh

            @kh.stage
            def stage(frame, count: int = {len(labels)}):
                frame.set_detections([[0, 0, 9, 9]] * count, [1] * count, range(count), {labels})
        """)  # fmt: skip
        options = ["--source", "scene:frames=1", "--out", "coco.json?format=coco"]
        finished = command("run", "s.py", *options, status=status)
        if status:
            return finished.stderr
        return [each["category_id"] for each in json.loads((tmp_path / "coco.json").read_text())]

    return categories


@pytest.mark.parametrize(
    "spelled",
    [lambda name: DARKNET.get(name, name), lambda name: name.title().replace(" ", "_")],
    ids=["darknet", "capitals"],
)
def test_other_spellings_of_cocos_classes_get_its_ids(categories, spelled):
    assert categories([spelled(name) for name in COCO]) == COCO_IDS


@pytest.mark.parametrize("labels", [[*COCO[:57], "settee"], [*COCO, "drone"]])
def test_a_file_never_mixes_two_numberings(categories, labels):
    assert f"'{labels[-1]}', is not COCO's" in categories(labels, status=1)
