"""Exports the real graphs of well-known models with random weights, for the engine's tests.

usage: python tools/export_models.py FOLDER [NAME...]

Run it in an environment of your own that has torch, torchvision, ultralytics, onnx, onnxslim and
onnxruntime. It downloads nothing, keeps the files that FOLDER already has, and lists them all in
FOLDER/INDEX.txt. A NAME may have wildcards. Then name FOLDER in KERNHOST_TEST_EXPORTS, and run
tests/python/engine/test_real_graphs.py. The files are for tests only, and are never committed.

A freshly made network hardly depends on its input, so comparing its outputs would prove nothing.
Each layer is therefore scaled and centred on a few pictures, as batch normalization would do it.
"""

import argparse
import fnmatch
import functools
import os
import re
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

os.environ |= {"YOLO_OFFLINE": "true", "YOLO_AUTOINSTALL": "false", "YOLO_VERBOSE": "false"}

import numpy as np
import onnx
import onnxruntime
import torch
import torchvision
import ultralytics
from numpy.typing import NDArray
from onnxruntime import quantization
from onnxruntime.transformers.float16 import convert_float_to_float16
from onnxruntime.transformers.onnx_model import OnnxModel
from torch import nn

Floats = NDArray[np.float32]

SIZE = 160
# Every layer's weights are a stretch of these numbers, which have a variance of 1, times a factor.
NOISE = (np.random.default_rng(0).random(1 << 23, np.float32) - 0.5) * np.float32(12**0.5)
# With a larger spread or a lower centre, a deep network magnifies every rounding error.
SPREAD, CENTRE = 0.6, 0.6
CLASS_HEAD = re.compile(r"cv3\.\d\.2$|score_head(\.\d)?$")
BOX_HEAD = re.compile(r"cv2\.\d\.2$")
# These layers of RT-DETR say where the next one samples the picture, so they must move gently.
STEERING = re.compile(r"bbox_head(\.\d)?\.layers\.2$|sampling_offsets$")


def pictures(count: int, size: int, seed: int) -> Floats:
    """Squares of random colours in several sizes, laid over each other."""
    random = np.random.default_rng(seed)
    total = np.zeros((count, 3, size, size))
    for side in (1, 4, 16, 64):
        squares = random.random((count, 3, size // side + 1, size // side + 1))
        total += squares.repeat(side, 2).repeat(side, 3)[..., :size, :size]
    return np.clip(total / 2 - 0.5, 0, 1).astype(np.float32)


def calibrate_layer(name: str, layer: Any, inputs: Any, output: Any) -> Any:
    """A forward hook that scales and centres a layer, and returns what the layer gives now."""
    axis = -1 if isinstance(layer, nn.Linear) else 1
    values = output.movedim(axis, -1)
    if isinstance(layer, nn.BatchNorm2d):
        layer.running_mean += values.flatten(0, -2).mean(0) - CENTRE
        return layer.forward(*inputs)
    if layer.bias is not None:
        values = values - layer.bias
    means = values.flatten(0, -2).mean(0)
    # What hardly varies, such as an average over the picture, must not be magnified without limit.
    spread = max((values - means).std(), values.square().mean().sqrt() / 4)
    wanted = 1.5 if CLASS_HEAD.search(name) else 0.02 if STEERING.search(name) else SPREAD
    factor = wanted / spread
    layer.weight *= factor
    values = values * factor
    if layer.bias is not None:
        centres = torch.randn_like(means) * wanted / 3
        if CLASS_HEAD.search(name):  # One place in ten gets a score above a quarter.
            centres -= (values - means * factor + centres).amax(-1).quantile(0.9) + 1.1
        elif BOX_HEAD.search(name):
            centres += 2
        elif STEERING.search(name):
            centres += layer.bias
        elif axis == 1:
            centres += CENTRE
        layer.bias.copy_(centres - means * factor)
        values = values + layer.bias
    return values.movedim(-1, axis).contiguous()


def randomise(network: Any, size: int) -> None:
    """Gives every layer random weights, with which its outputs are of moderate size."""
    torch.manual_seed(0)
    random = np.random.default_rng(0)
    hooks = []
    with torch.no_grad():
        for name, values in network.named_parameters():
            if ".dfl." in name:  # These weights are the numbers 0 to 15, and are never trained.
                continue
            if values.ndim > 1:
                start = 256 * random.integers((NOISE.size - values.numel()) // 256)
                stretch = torch.from_numpy(NOISE[start : start + values.numel()])
                values.copy_(stretch.view_as(values) * values[0].numel() ** -0.5)
            elif name.endswith("gamma") or not values.any():
                values += 0.1 * torch.randn_like(values)
        for name, layer in network.named_modules():
            weighted = nn.Conv2d | nn.ConvTranspose2d | nn.Linear | nn.BatchNorm2d
            if isinstance(layer, nn.LayerNorm):
                layer.weight += 0.1 * torch.randn_like(layer.weight)
            elif isinstance(layer, weighted) and ".dfl." not in name:
                hooks.append(layer.register_forward_hook(functools.partial(calibrate_layer, name)))
        network.eval()(torch.from_numpy(pictures(4 if size < 640 else 2, size, seed=0)))
    for hook in hooks:
        hook.remove()


def from_ultralytics(path: Path, name: str, size: int = SIZE, **options: Any) -> None:
    model = (ultralytics.RTDETR if "rtdetr" in name else ultralytics.YOLO)(f"{name}.yaml")
    if name.startswith(("yolov10", "yolo26")) and "cls" not in name:
        options["nms"] = False  # This asks for the head that needs no NMS.
        model.model.end2end = True
    randomise(model.model.eval().fuse(verbose=False), size)
    Path(model.export(format="onnx", imgsz=size, device="cpu", **options)).replace(path)


def from_torchvision(path: Path, name: str, outside: bool = False, **options: Any) -> None:
    network = torchvision.models.get_model(name, **options)
    size = options.get("image_size", 224)
    randomise(network, size)
    names = {"input_names": ["images"], "output_names": ["output0"]}
    example = (torch.zeros(1, 3, size, size),)
    torch.onnx.export(network, example, path, opset_version=17, dynamo=False, **names)
    if outside:
        onnx.save(onnx.load(path), path, save_as_external_data=True, location=f"{path.name}.data")


def in_halves(path: Path, name: str) -> None:
    """The input and the output are halves too, as in an export made on a GPU."""
    from_ultralytics(path, name)
    model = OnnxModel(convert_float_to_float16(onnx.load(path), keep_io_types=False))
    model.topological_sort()
    onnx.save(model.model, path)


def quantized(path: Path, name: str) -> None:
    """Only convolutions get int8, since no one scale suits both the boxes and the scores."""
    from_ultralytics(path, name)
    feeds = ({"images": picture[np.newaxis]} for picture in pictures(4, SIZE, seed=0))
    reader = argparse.Namespace(get_next=lambda: next(feeds, None))
    others = [node.name for node in onnx.load(path).graph.node if node.op_type != "Conv"]
    quantization.quantize_static(path, path, reader, per_channel=True, nodes_to_exclude=others)


def exports() -> dict[str, Callable[[Path], None]]:
    """What writes each file, with the graphs that differ most first."""
    table: dict[str, Callable[[Path], None]] = {}

    def add(name: str, suffix: str = "", write: Any = from_ultralytics, **options: Any) -> None:
        table.setdefault(name + suffix, functools.partial(write, name=name, **options))

    add("yolov8n", "_nms", nms=True)
    for name in ("rtdetr-l", "yolo12n", "yolov10n", "yolov9t"):
        add(name)
    add("yolo11n", "_dynamic", dynamic=True)
    add("yolo11n", "_unsimplified", simplify=False)
    add(
        "yolov8m", "_640", size=640, opset=17
    )  # For benchmarks, and TensorRT 8.5 knows no later set.
    add("yolov8n", "_qdq", quantized)
    add("resnet50", "_outside", from_torchvision, outside=True)
    for name in ("mobilenet_v2", "mobilenet_v3_large", "vit_b_16"):
        add(name, "", from_torchvision)
    for family in ("yolov8n", "yolo11n", "yolo26n"):
        for task in ("", "-seg", "-pose", "-obb", "-cls"):
            add(family + task)
    add("yolov9c-seg")
    add("yolov5n", "u")
    for task in ("-seg", "-pose", "-obb"):
        add("yolov8n" + task, "_nms", nms=True)
    add("yolov8n", "_nms_dynamic", nms=True, dynamic=True)
    add("yolo11n", "_dynamic_unsimplified", dynamic=True, simplify=False)
    add("yolo11n", "_fp16", in_halves)
    add("yolov8n", "_opset12", opset=12)
    for task in ("-seg", "-pose", "-obb", "-cls"):
        add("yolo12n" + task)
    add("yolov8n", "_nms_640", size=640, nms=True)
    for name in ("yolo12n", "rtdetr-l"):
        add(name, "_640", size=640)
    for size in "smlx":
        for family in ("yolov8", "yolo11", "yolo12", "yolo26", "yolov10"):
            add(family + size)
        add("yolov5" + size, "u")
        add("yolov9" + {"l": "c", "x": "e"}.get(size, size))
    add("yolov10b")
    add("rtdetr-x")
    return table


def sensitivity(path: Path) -> float:
    """How far a slight change of the picture moves the first output, as a share of how far
    another picture moves it. A network that neither ignores nor magnifies it gives about 0.003."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    session = onnxruntime.InferenceSession(path, options)
    (source,) = session.get_inputs()
    first, other = pictures(2, source.shape[2] if isinstance(source.shape[2], int) else SIZE, 1)
    dtype = np.float16 if "float16" in source.type else np.float32
    base, near, far = (
        session.run(None, {source.name: picture[np.newaxis].astype(dtype)})[0].astype(np.float64)
        for picture in (first, first + 0.003 * (other - first), other)
    )
    if base.shape[1] == 300:  # These rows were chosen by their scores, so some come and go.
        rows = base[0, base[0].any(axis=1), np.newaxis]
        slight, whole = (np.median(np.abs(rows - each).sum(2).min(1)) for each in (near, far))
        return float(slight / whole)
    return float(np.abs(near - base).mean() / np.abs(far - base).mean())


def description(path: Path) -> str:
    def tensors(values: Any) -> str:
        return "; ".join(onnx.helper.printable_value_info(value) for value in values)

    model = onnx.load(path, load_external_data=False)
    return (
        f"{path.name}\n  inputs: {tensors(model.graph.input)}\n"
        f"  outputs: {tensors(model.graph.output)}\n"
        f"  operators of set {model.opset_import[0].version}: "
        f"{' '.join(sorted({node.op_type for node in model.graph.node}))}\n"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folder", type=lambda text: Path(text).resolve())
    parser.add_argument("names", nargs="*", default=["*"], metavar="name")
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    wanted = {
        name: write
        for name, write in exports().items()
        if any(fnmatch.fnmatch(name, pattern) for pattern in options.names)
    }
    if not wanted:
        sys.exit(f"No model has such a name. The names are: {' '.join(exports())}")
    unfit = []
    for name, write in wanted.items():
        if (options.folder / f"{name}.onnx").exists():
            continue
        # Ultralytics writes into the current folder, and no reader should see half a file.
        with tempfile.TemporaryDirectory(dir=options.folder) as scratch:
            os.chdir(scratch)
            path = Path(scratch, f"{name}.onnx")
            write(path)
            moved, entry = sensitivity(path), description(path)
            for file in sorted(Path(scratch).glob(f"{path.name}*"), reverse=True):
                file.replace(options.folder / file.name)
            os.chdir(options.folder)
        with (options.folder / "INDEX.txt").open("a") as index:
            index.write(f"{entry}  sensitivity: {moved:.4f}\n")
        print(f"{name}: sensitivity {moved:.4f}", flush=True)
        # Rounding to int8 turns a slight change into whole steps.
        if not 0 < moved < (0.5 if name.endswith("_qdq") else 0.1):
            unfit.append(name)
    if unfit:
        sys.exit(f"These ignore their input or are chaotic, so delete them: {' '.join(unfit)}")


if __name__ == "__main__":
    main()
