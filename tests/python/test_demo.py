"""How the demo gets its model and video. A server on this machine stands in for the publishers."""

import hashlib
import runpy
import socket
import threading
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import pytest

demo = SimpleNamespace(**runpy.run_path(str(Path(__file__).parents[2] / "tools/demo.py")))
EMBEDDED = ["--source", "scene:"]


@pytest.fixture
def assets(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Iterator[list[Any]]:
    """A video and a model, served from tmp_path/published."""
    monkeypatch.setenv("no_proxy", "*")
    published = tmp_path / "published"
    published.mkdir()
    handler = partial(SimpleHTTPRequestHandler, directory=str(published))
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        served = []
        for name in ("video", "model"):
            (published / name).write_text(name)
            url = f"http://127.0.0.1:{server.server_port}/{name}"
            checksum = hashlib.sha256(name.encode()).hexdigest()
            served.append(demo.Asset(name, url, checksum, f"{name} credit"))
        yield served
        server.shutdown()


def test_files_are_fetched_once(assets: list[Any], tmp_path: Path) -> None:
    cache = tmp_path / "cache"
    options, credit_lines = demo.choose_inputs(*assets, None, cache)
    assert options == ["--source", str(cache / "video"), "--model", str(cache / "model")]
    assert credit_lines == ["model credit", "video credit"]
    assert (cache / "model").read_text() == "model"

    (tmp_path / "published/video").unlink()
    (cache / "model").write_text("mod")
    assert demo.choose_inputs(*assets, None, cache)[0] == options
    assert (cache / "model").read_text() == "model"


def test_the_test_data_comes_first(assets: list[Any], tmp_path: Path) -> None:
    data = tmp_path / "published"
    options, _ = demo.choose_inputs(*assets, data, tmp_path / "cache")
    assert options == ["--source", str(data / "video"), "--model", str(data / "model")]
    assert not (tmp_path / "cache").exists()


def test_a_wrong_checksum_is_refused(
    assets: list[Any], tmp_path: Path, capsys: pytest.CaptureFixture[str]
) -> None:
    (tmp_path / "published/model").write_text("another model")
    assert demo.choose_inputs(*assets, None, tmp_path / "cache")[0] == EMBEDDED
    assert "wrong checksum" in capsys.readouterr().err
    assert not (tmp_path / "cache/model").exists()


def test_an_unreachable_publisher_leads_to_the_embedded_model(
    assets: list[Any], tmp_path: Path, capsys: pytest.CaptureFixture[str]
) -> None:
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        video = replace(assets[0], url=f"http://127.0.0.1:{not_listening.getsockname()[1]}/video")
        assert demo.choose_inputs(video, assets[1], None, tmp_path / "cache")[0] == EMBEDDED
    errors = capsys.readouterr().err
    assert f"cannot fetch {video.url}" in errors
    assert "embedded model" in errors
