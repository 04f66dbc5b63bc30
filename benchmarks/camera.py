"""Cameras on loopback, at 30 frames a second, for one viewer at a time."""

import contextlib
import itertools
import math
import re
import socket
import threading
import time
from collections.abc import Sequence

FRAME_SECONDS = 1 / 30


def _serve(content_type: bytes, frames: Sequence[bytes], seconds: float) -> str:
    """It hangs up on each viewer after `seconds`, in the middle of a frame."""
    listener = socket.create_server(("127.0.0.1", 0))

    def show(viewer: socket.socket) -> None:
        viewer.recv(4096)
        viewer.sendall(b"HTTP/1.0 200 OK\r\nContent-Type: %s\r\n\r\n" % content_type)
        began = time.perf_counter()
        for number, frame in enumerate(itertools.cycle(frames)):
            time.sleep(max(0, began + number * FRAME_SECONDS - time.perf_counter()))
            if number * FRAME_SECONDS > seconds:
                return viewer.sendall(frame[: len(frame) // 2])
            viewer.sendall(frame)
        return None

    def serve() -> None:
        while True:
            with listener.accept()[0] as viewer, contextlib.suppress(OSError):
                show(viewer)

    threading.Thread(target=serve, daemon=True).start()
    return f"http://127.0.0.1:{listener.getsockname()[1]}/"


def mjpeg_camera(jpeg: bytes, seconds: float = math.inf) -> str:
    head = b"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n" % len(jpeg)
    return _serve(b"multipart/x-mixed-replace; boundary=frame", [head + jpeg + b"\r\n"], seconds)


def h264_camera(stream: bytes, seconds: float) -> str:
    return _serve(b"video/h264", re.split(rb"(?=\x00\x00\x00\x01)", stream)[1:], seconds)
