"""Runs detection on a real video with a real model. Start it as `./dev demo [RUN OPTION...]`."""

import hashlib
import http.client
import os
import shlex
import subprocess
import sys
import urllib.request
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
TIMEOUT_SECONDS = 10


class FetchError(Exception):
    """A file could not be had from its publisher."""


@dataclass(frozen=True)
class Asset:
    name: str
    """Its path in the test data and in the download cache."""
    url: str
    sha256: str
    credit: str


MODEL = Asset(
    "models/yolox_nano.onnx",
    "https://github.com/Megvii-BaseDetection/YOLOX/releases/download/0.1.1rc0/yolox_nano.onnx",
    "c789161ed43c8269fcd4e67c67eeeb4e80c622da2eb296a20bc6007bd18a0b7d",
    "Model: YOLOX-Nano by Megvii, Apache-2.0.",
)
VIDEO = Asset(
    "videos/one-by-one-person-detection.mp4",
    "https://raw.githubusercontent.com/intel-iot-devkit/sample-videos/"
    "57978890822836f2b4743852f04f62fc511757e4/one-by-one-person-detection.mp4",
    "a5964aa259099a482a8b360ffc2c57b5a30f84d5919236a4dad01f8e929ac07c",
    "Video: from Intel IoT DevKit's sample-videos, CC BY 4.0.",
)


def fetch(asset: Asset, cache: Path) -> Path:
    """The file in the cache, downloaded first unless it is there with the right checksum."""
    file = cache / asset.name
    if file.exists() and hashlib.sha256(file.read_bytes()).hexdigest() == asset.sha256:
        return file
    print(f"demo: fetching {asset.url}", file=sys.stderr)
    try:
        with urllib.request.urlopen(asset.url, timeout=TIMEOUT_SECONDS) as response:
            content = response.read()
    except (OSError, http.client.HTTPException) as failure:
        raise FetchError(f"cannot fetch {asset.url}: {failure}") from failure
    if hashlib.sha256(content).hexdigest() != asset.sha256:
        raise FetchError(f"{asset.url} has the wrong checksum")
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(content)
    return file


def locate(asset: Asset, data: Path | None, cache: Path) -> Path:
    if data and (data / asset.name).is_file():
        return data / asset.name
    return fetch(asset, cache)


def choose_inputs(
    video: Asset, model: Asset, data: Path | None, cache: Path
) -> tuple[list[str], list[str]]:
    """The options of `kernhost run` that name the source and the model, and their credits."""
    try:
        source, weights = (str(locate(asset, data, cache)) for asset in (video, model))
    except FetchError as failure:
        print(f"demo: {failure}", file=sys.stderr)
        print("demo: running the embedded model on a generated scene instead", file=sys.stderr)
        return ["--source", "scene:"], ["The model and the scene are kernhost's own."]
    return ["--source", source, "--model", weights], [model.credit, video.credit]


def main(options: Sequence[str]) -> int:
    os.chdir(ROOT)
    data = os.environ.get("KERNHOST_TEST_DATA")
    cache = Path(os.environ.get("KERNHOST_DEV_CACHE", "build")) / "downloads"
    inputs, credit_lines = choose_inputs(VIDEO, MODEL, Path(data) if data else None, cache)
    records, video = "build/demo/detections.jsonl", "build/demo/annotated.mp4"
    Path("build/demo").mkdir(parents=True, exist_ok=True)

    command = ["build/kernhost", "run", "detect", *inputs]
    if not any(option.startswith("--max-frames") for option in options):
        command += ["--max-frames", "300"]
    command += ["--out", records, "--out", video, *options]
    print(f"demo: {shlex.join(command)}", file=sys.stderr)
    status = subprocess.run(command, check=False).returncode
    if status == 0:
        print("", *credit_lines, sep="\n")
        print(f"Detections, a line a frame: {ROOT / records}")
        print(f"The video with its boxes:   {ROOT / video}")
    return status


if __name__ == "__main__":
    try:
        sys.exit(main(sys.argv[1:]))
    except KeyboardInterrupt:
        sys.exit(130)
