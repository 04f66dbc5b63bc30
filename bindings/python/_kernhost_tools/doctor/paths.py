"""The way that pictures and video really take to the chosen device."""

from pathlib import Path

import _kernhost
import kernhost as kh

from .findings import Finding

CLIPS = Path(__file__).with_name("clips")


def memory_path() -> Finding:
    if kh.device().kind == "cpu":
        return Finding("memory", "ok", "the cpu device uses pictures in place")
    if _kernhost.maps_pictures():
        return Finding("memory", "ok", "mapped: the GPU reads and writes host pictures in place")
    return Finding("memory", "ok", "copied: host pictures are uploaded to the GPU")


def video_path() -> Finding:
    description, _ = _kernhost.read_source(CLIPS / "h264.mp4")
    detail = f"H.264 is decoded {description.split(' ', 2)[2]}"
    if kh.device().kind == "cuda" and description.endswith("in software"):
        remedy = "The log above says why, unless KERNHOST_DECODER asks for it."
        return Finding("video", "warning", detail, remedy=remedy)
    return Finding("video", "ok", detail)
