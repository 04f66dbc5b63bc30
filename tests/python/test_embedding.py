"""A program built with the system's own compiler, against libkernhost.so."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from references import ROOT

RUNTIME = Path(sys.base_prefix).parent
SCENE = "scene:frames=20"


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    if not Path("/usr/bin/g++").exists():
        pytest.skip("the system has no g++")
    output = tmp_path_factory.mktemp("embed") / "embed"
    command = ["/usr/bin/g++", "-std=c++17", "-Wall", "-Wextra", "-Werror", "-o", output]
    library = [f"-L{RUNTIME}/lib", f"-Wl,-rpath,{RUNTIME}/lib", "-lkernhost"]
    source = [ROOT / "samples/embed/main.cpp", f"-I{RUNTIME}/include"]
    subprocess.run([*command, *source, *library], check=True, env={"PATH": "/usr/bin:/bin"})
    return output


def test_it_gives_the_command_lines_records(program, run, device, monkeypatch):
    monkeypatch.setenv("KERNHOST_DEVICE", device)
    output = subprocess.run([program, SCENE], capture_output=True, text=True, check=True).stdout
    records = [json.loads(line) for line in output.splitlines()]
    assert records == run("detect", "--source", SCENE).records
    assert all(each["detections"] for each in records)


def test_an_error_is_an_exception_and_not_an_exit(program):
    done = subprocess.run([program, SCENE, "gone.onnx"], capture_output=True, text=True)
    assert done.returncode == 2
    assert done.stderr.splitlines()[-1] == "gone.onnx: there is no such model file"
