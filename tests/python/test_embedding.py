"""Programs built with the system's own compiler, against libkernhost.so."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from bundles import execute
from references import ROOT
from servers import installed_library

RUNTIME = Path(sys.base_prefix).parent
SCENE = "scene:frames=20"
CASE_FILES = sorted((ROOT / "tests/embedding").glob("*.cpp"))
CASES = [
    name for file in CASE_FILES for name in re.findall(r"^CASE\((\w+)", file.read_text(), re.M)
]


@pytest.fixture(scope="module")
def build(tmp_path_factory):
    if not Path("/usr/bin/g++").exists():
        pytest.skip("the system has no g++")

    def build(*sources, options=("g++", "-std=c++17")):
        output = tmp_path_factory.mktemp("embed") / "program"
        command = [*options, "-Wall", "-Wextra", "-Wpedantic", "-Werror", f"-I{RUNTIME}/include"]
        library = [
            f"-L{RUNTIME}/lib",
            f"-Wl,-rpath,{RUNTIME}/lib",
            "-lkernhost",
            "-pthread",
            "-ldl",
        ]
        execute(*command, "-o", output, *sources, *library, env={"PATH": "/usr/bin:/bin"})
        return output

    return build


@pytest.fixture(scope="module")
def detect(build):
    return build(ROOT / "samples/embed/detect.cpp")


@pytest.fixture(scope="module")
def cases(build):
    return build(*CASE_FILES)


@pytest.mark.parametrize("name", CASES)
def test_case(cases, name, device, tmp_path):
    done = execute(cases, name, folder=tmp_path, env=os.environ | {"KERNHOST_DEVICE": device})
    assert f"passed: {name}" in done.stdout


def test_the_samples_script_sees_the_applications_own_address(build, device):
    sample = ROOT / "samples/embed"
    env = os.environ | {"KERNHOST_DEVICE": device}
    done = execute(build(sample / "main.cpp"), sample / "brighten.py", env=env)
    assert f"ok: the script sees the application's own address on {device}" in done.stdout


def test_it_gives_the_command_lines_records(detect, run, device):
    records = execute(detect, SCENE, env=os.environ | {"KERNHOST_DEVICE": device}).records
    assert records == run("detect", "--source", SCENE).records
    assert all(each["detections"] for each in records)


def test_an_error_is_an_exception_and_not_an_exit(detect):
    done = execute(detect, SCENE, "gone.onnx", env=os.environ, status=2)
    assert done.stderr.splitlines()[-1] == "gone.onnx: there is no such model file"


def test_a_c_program_that_has_loaded_an_old_libstdcxx_runs_a_model(build, write, command):
    """That of GCC 7, which JetPack 4 has."""
    old = installed_library("libstdcxx-7", "libstdc++.so.6")
    source = write(
        "main.c",
        r"""
        #include <kernhost/kernhost.h>
        #include <stdio.h>
        #include <stdlib.h>
        static void print(void* user, const char* record) { fprintf(user, "%s\n", record); }
        int main(int count, char** words) {
            const kh_option source = {"source", words[count - 1]};
            kh_pipeline* pipeline = NULL;
            kh_error* error = kh_pipeline_open("detect", &source, 1, &pipeline);
            if (error == NULL) error = kh_pipeline_run(pipeline, print, stdout);
            fputs(kh_error_message(error), stderr);
            FILE* maps = fopen("/proc/self/maps", "r");
            for (int letter; (letter = getc(maps)) != EOF;) putc(letter, stderr);
            kh_pipeline_free(pipeline);
            return kh_error_status(error);
        }
        """,
    )
    program = build(
        source, "-Wl,--no-as-needed", old, f"-Wl,-rpath,{old.parent}", options=("gcc", "-std=c99")
    )
    done = execute(program, SCENE, env=os.environ | {"KERNHOST_DEVICE": "cpu"})
    assert done.records == command("run", "detect", "--source", SCENE, "--out", "-").records
    assert set(re.findall(r"/\S+libstdc\+\+\S+", done.stderr)) == {str(old.resolve())}
    assert "_multiarray_umath" in done.stderr


def test_the_library_exports_only_its_c_interface():
    header = (RUNTIME / "include/kernhost/kernhost.h").read_text()
    declared = set(re.findall(r"^KH_API [^(]*?(\w+)\(", header, re.M))
    listing = subprocess.check_output(
        ["nm", "-D", "--defined-only", RUNTIME / "lib/libkernhost.so"]
    )
    assert set(re.findall(r" [^A\s] (\w+)", listing.decode())) == declared


@pytest.mark.parametrize("header", ["kernhost.h", "kernhost.hpp"])
def test_the_headers_include_what_they_use(header):
    """A new libstdc++ brings in less by accident than the system's may."""
    if "KERNHOST_TOOLCHAIN" not in os.environ:
        pytest.skip("it needs the toolchain's GCC; use ./dev test")
    compiler = f"{os.environ['KERNHOST_TOOLCHAIN']}/bin/x86_64-conda-linux-gnu-g++"
    options = ["-std=c++17", "-fsyntax-only", "-Wall", "-Werror", f"-I{RUNTIME}/include"]
    execute(compiler, *options, f"-includekernhost/{header}", "-xc++", "/dev/null")
