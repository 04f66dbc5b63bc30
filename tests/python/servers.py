"""Real servers on loopback, from the folder that `./dev test` names in KERNHOST_TEST_SERVERS."""

import base64
import hashlib
import json
import os
import socket
import subprocess
import time
from pathlib import Path

import pytest

LOOPBACK = "127.0.0.1"


def server_program(name):
    """The path of mediamtx, prometheus, mosquitto or the like. Skips the test if it is absent."""
    for variable in ("KERNHOST_TEST_SERVERS", "KERNHOST_TOOLCHAIN"):
        for folder in ("bin", "sbin"):
            if (
                variable in os.environ
                and (path := Path(os.environ[variable], folder, name)).exists()
            ):
                return path
    pytest.skip(f"{name} is not installed; ./dev test installs it")


def installed_library(folder, pattern):
    """A file from one of the packages in tests/libraries.txt. Skips the test if it is absent."""
    found = sorted(
        Path(os.environ.get("KERNHOST_TEST_LIBRARIES", "/nowhere"), folder).rglob(pattern)
    )
    if not found:
        pytest.skip(f"{folder} is not installed; ./dev test installs it")
    return found[0]


def free_port(kind=socket.SOCK_STREAM):
    """Each of pytest's processes has its own pairs of ports, since a test binds one only later."""
    worker = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
    workers = int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", "1"))
    while True:
        with socket.socket(type=kind) as probe:
            probe.bind((LOOPBACK, 0))
            if (port := probe.getsockname()[1]) // 2 % workers == worker % workers:
                return port


def free_rtp_port():
    """An even UDP port whose successor, for RTCP, is free too."""
    while True:
        port = free_port(socket.SOCK_DGRAM)
        with socket.socket(type=socket.SOCK_DGRAM) as probe:
            try:
                probe.bind((LOOPBACK, port ^ 1))
            except OSError:
                continue
        return port & ~1


def wait_until(condition, what, seconds=60):
    """Returns the first true value of `condition()`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"waited {seconds} s for {what}"
        time.sleep(0.02)
    return value


class Server:
    """A program that listens on a loopback TCP port. It can be started again after it ends."""

    def __init__(self, arguments, port, log_file):
        self.arguments = arguments
        self.port = port
        self.log_file = log_file
        self.process = None

    @property
    def log(self):
        return self.log_file.read_text()

    def start(self):
        with self.log_file.open("a") as log:
            self.process = subprocess.Popen(
                self.arguments, cwd=self.log_file.parent, stdout=log, stderr=log
            )
        wait_until(self.listens, f"{self.arguments[0]} to listen")

    def listens(self):
        assert self.process.poll() is None, self.log
        with socket.socket() as probe:
            return probe.connect_ex((LOOPBACK, self.port)) == 0

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def stop(self):
        self.process.terminate()
        self.process.wait(60)


class MediaServer(Server):
    """mediamtx with RTSP alone, over TCP and UDP. Any path can be published to."""

    def __init__(self, folder, clips=None, user=None, password=None, **settings):
        """`clips` maps paths to MP4 files, which play for ever. `settings` are mediamtx's own."""
        port, rtp_port = free_port(), free_rtp_port()
        account = {
            "user": user or "any",
            "permissions": [{"action": "publish"}, {"action": "read"}],
        }
        if password:  # Only a hash lets mediamtx take every character.
            digest = hashlib.sha256(password.encode()).digest()
            account["pass"] = "sha256:" + base64.b64encode(digest).decode()
        paths = {
            path: {"alwaysAvailable": True, "alwaysAvailableFile": str(clip)}
            for path, clip in (clips or {}).items()
        }
        unused = "api metrics pprof playback rtmp hls webrtc srt".split()
        configuration = dict.fromkeys(unused, False) | {
            "rtspTransports": ["udp", "tcp"],
            "rtspAddress": f"{LOOPBACK}:{port}",
            "rtpAddress": f"{LOOPBACK}:{rtp_port}",
            "rtcpAddress": f"{LOOPBACK}:{rtp_port + 1}",
            "authInternalUsers": [account],
            "paths": paths | {"all_others": {}},
        }
        file = folder / f"mediamtx-{port}.yml"
        file.write_text(json.dumps(configuration | settings))
        super().__init__([server_program("mediamtx"), file], port, file.with_suffix(".log"))

    def url(self, path, credentials=None):
        return f"rtsp://{credentials + '@' if credentials else ''}{LOOPBACK}:{self.port}/{path}"


@pytest.fixture
def mediamtx(tmp_path):
    """Starts a MediaServer with the given arguments, and kills it after the test."""
    servers = []

    def start(*arguments, **keywords):
        servers.append(MediaServer(tmp_path, *arguments, **keywords))
        servers[-1].start()
        return servers[-1]

    yield start
    for server in servers:
        server.kill()
