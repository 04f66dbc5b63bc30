"""The NVRTC inside the file: when it is unpacked, and when the machine's own is used instead."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from bundles import execute, old_nvrtc
from kernhost._runtime import RUNTIME
from references import ROOT

# Compiles its argument for the GPU, and prints the NVRTC libraries that are then in memory.
COMPILE = """
import sys, kernhost as kh
kh.SourceModule(sys.argv[1])
print(*{line.split()[-1] for line in open("/proc/self/maps") if "/libnvrtc.so" in line})
"""
PLAIN = "#include <cuda_fp16.h>\n__global__ void plain(__half* p) { *p = __float2half(1); }"


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    """Empty, but for the runtime that these tests run in."""
    folder = tmp_path_factory.mktemp("carried").resolve()
    (folder / "runtimes").symlink_to(RUNTIME.parent)
    yield folder
    shutil.rmtree(folder)


@pytest.fixture
def env(cache, stand_in_gpu):
    """With an empty kernel cache."""
    shutil.rmtree(cache / "kernels", ignore_errors=True)
    return stand_in_gpu.env() | {"KERNHOST_CACHE": str(cache)}


@pytest.fixture
def toolkit(tmp_path):
    """A site with NVRTC 13.0, and headers that only it is given."""
    (tmp_path / "site/nvidia/cu13/include").mkdir(parents=True)
    folder = tmp_path / "site/nvidia/cu13"
    (folder / "lib").mkdir()
    for file in Path(old_nvrtc("13.0")).parent.iterdir():
        (folder / "lib" / file.name).symlink_to(file)
    (folder / "include/cuda_runtime_api.h").write_text("#define CUDART_VERSION 13000\n")
    (folder / "include/cuda_fp16.h").write_text("#define FULL_HALVES 1\n")
    (folder / "include/mma.h").write_text("#define FRAGMENTS 2\n")
    return {"KERNHOST_SITE": str(tmp_path / "site")}


def unpacked(cache):
    return list(cache.glob("nvrtc/*/libnvrtc.so.12"))


def test_it_is_unpacked_only_to_compile(kernhost_file, cache, env, stand_in_gpu):
    shutil.rmtree(cache / "nvrtc", ignore_errors=True)
    execute(kernhost_file, "--version", env=env)
    execute(kernhost_file, "--device", "cpu", "python", "-c", COMPILE, PLAIN, env=os.environ | env)
    assert unpacked(cache) == []
    assert [file.name for file in RUNTIME.rglob("*nvrtc*") if file.is_file()] == ["nvrtc.txt"]

    done = execute(kernhost_file, "python", "-c", COMPILE, PLAIN, env=env)
    assert [*map(Path, done.stdout.split())] == unpacked(cache) != []
    assert ("cubin", "90") in stand_in_gpu.calls("load")

    shutil.rmtree(cache / "nvrtc")
    assert execute(kernhost_file, "python", "-c", COMPILE, PLAIN, env=env).stdout.split() == []
    assert unpacked(cache) == []


def test_the_runtimes_pythons_share_one_unpacking(cache, env):
    """One runtime is in the cache, and the other is laid out as the packages install it."""
    for python in (sys.executable, ROOT / "build/runtime/bundled/bin/python3"):
        shutil.rmtree(cache / "nvrtc", ignore_errors=True)
        command = [python, "-B", "-c", COMPILE, PLAIN]
        options = {"env": env | {"KERNHOST_CACHE_MB": "0"}, "stdout": subprocess.PIPE, "text": True}
        copies = [subprocess.Popen(command, **options) for _ in range(2)]
        used = [Path(copy.communicate()[0].strip()) for copy in copies]
        assert used == unpacked(cache) * 2


@pytest.mark.parametrize(
    ("source", "uses_toolkit"),
    [
        (PLAIN, False),
        ("#include <mma.h>\nstatic_assert(FRAGMENTS == 2);", True),
        ("#include <cuda_fp16.h>\nstatic_assert(FULL_HALVES);", True),
        ("#if __has_include(<mma.h>)\n#include <mma.h>\n#endif", True),
    ],
)
def test_the_toolkit_is_loaded_only_for_a_source_that_needs_it(
    kernhost_file, env, toolkit, source, uses_toolkit
):
    done = execute(kernhost_file, "python", "-c", COMPILE, source, env=env | toolkit)
    assert ("libnvrtc.so.13" in done.stdout) == uses_toolkit


def test_a_mistake_after_a_toolkits_header_is_the_one_reported(kernhost_file, env, toolkit):
    source = "#include <mma.h>\nint a = misspelt;"
    done = execute(kernhost_file, "python", "-c", COMPILE, source, env=env | toolkit, status=1)
    assert '"misspelt" is undefined' in done.stderr


def test_an_app_precompiles_a_source_that_needs_the_toolkit(
    kernhost_file, env, toolkit, write, tmp_path
):
    source = "#include <mma.h>\n__global__ void k(int* p) { *p = FRAGMENTS; }"
    stage = "@kh.stage\ndef idle(frame): pass"
    write("idle.py", f"import kernhost as kh\nkh.SourceModule({source!r})\n{stage}")
    write("idle.yaml", "stages: [script: idle.py]\ndraw: false")
    words = ["bundle", "idle.yaml", "-o", "app", "--arch", "90"]
    done = execute(kernhost_file, *words, folder=tmp_path, env=os.environ | env | toolkit)
    assert "needs a driver for CUDA 13" in done.stderr
    execute("./app", "check", folder=tmp_path, env=env | {"KERNHOST_NVRTC": "/no/nvrtc"})


def test_pips_packages_still_get_their_own_nvrtc_by_name(kernhost_file, env):
    theirs = Path(old_nvrtc("12.6"))
    code = f"{COMPILE}\nimport ctypes\nparts = [ctypes.c_int(), ctypes.c_int()]\n"
    code += "ctypes.CDLL('libnvrtc.so.12').nvrtcVersion(*map(ctypes.byref, parts))\n"
    code += "print(*(each.value for each in parts))"
    done = execute(kernhost_file, "--site", theirs.parents[3], "python", "-c", code, PLAIN, env=env)
    assert f"{env['KERNHOST_CACHE']}/nvrtc/" in done.stdout
    assert done.stdout.endswith("12 6\n")


def test_an_older_driver_gets_ptx_that_it_can_compile(kernhost_file, env, stand_in_gpu):
    code = "from pycuda import autoinit, compiler\n"
    code += "print(compiler.compile('__global__ void k() {}', target='ptx').decode())"
    site = Path(old_nvrtc("12.6")).parents[3]
    for driver, release in [(12060, "12.6"), (12090, "12.9")]:
        variables = env | stand_in_gpu.env(90, driver)
        done = execute(kernhost_file, "--site", site, "python", "-c", code, env=variables)
        assert f"release {release}" in done.stdout


def test_a_driver_that_is_too_old_gets_the_machines_nvrtc_or_is_named(
    kernhost_file, env, stand_in_gpu
):
    env |= stand_in_gpu.env(75, 10020)
    done = execute(kernhost_file, "python", "-c", COMPILE, PLAIN, env=env, status=1)
    assert "needs NVIDIA's driver 525 or later, and this driver is for CUDA 10.2" in done.stderr

    env["CONDA_PREFIX"] = str(Path(old_nvrtc("10.2")).parents[1])
    done = execute(kernhost_file, "python", "-c", COMPILE, PLAIN, env=env)
    assert "libnvrtc.so.10.2" in done.stdout
    assert ("ptx", "75") in stand_in_gpu.calls("load")


def test_an_old_gpu_compiles_without_a_warning(kernhost_file, env, stand_in_gpu):
    env |= stand_in_gpu.env(61, 12000)
    assert execute(kernhost_file, "python", "-c", COMPILE, PLAIN, env=env).stderr == ""
    assert ("cubin", "61") in stand_in_gpu.calls("load")


def test_its_licence_comes_with_it():
    folder = RUNTIME / "share/licenses/nvrtc"
    assert "NOT open source" in (folder / "NOTICE").read_text()
    assert "NVIDIA CUDA Toolkit" in (folder / "License.txt").read_text()
