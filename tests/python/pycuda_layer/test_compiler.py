"""pycuda.compiler, and the layer's own kernels under the real NVRTC."""

import inspect
import os

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from pycuda import compiler, cumath, curandom, driver, gpuarray
from pycuda._arrays import host
from pycuda.compiler import DynamicModule, DynamicSourceModule, SourceModule
from pycuda.elementwise import ElementwiseKernel
from pycuda.scan import ExclusiveScanKernel

STORE = "__global__ void store(int* out) { *out = VALUE; }"


def stored_by(module, name="store"):
    out = np.zeros(1, np.int32)
    module.get_function(name)(driver.Out(out), block=(1, 1, 1))
    return out[0]


def test_nvcc_options_and_include_folders(device, write):
    header = write("value.h", "#define VALUE (BASE + 2)")
    options = ["-O3", "--use_fast_math", "-Xcompiler", "-fPIC", "-DBASE=40", "-I", header.parent]
    source = f'#include <stdio.h>\n#include "value.h"\n{STORE}'
    assert stored_by(SourceModule(source, options=list(map(str, options)))) == 42


def test_another_boards_architecture_runs_with_a_warning(device):
    with pytest.warns(UserWarning, match="ask for sm_72, but this device is sm_") as caught:
        module = SourceModule(STORE, options=["-arch=sm_72", "-DVALUE=3"])
    assert caught[0].filename == __file__
    assert stored_by(module) == 3


def test_an_error_names_the_line_in_the_script(device):
    line = inspect.currentframe().f_lineno + 2
    with pytest.raises(driver.CompileError) as caught:
        SourceModule("__global__ void broken() { undeclared = 1; }")
    assert f"test_compiler.py:{line}" in caught.value.stderr
    assert "undeclared" in str(caught.value)


def test_globals_and_missing_names(device):
    module = SourceModule(f"__constant__ int table[2];\n#define VALUE table[1]\n{STORE}")
    address, size = module.get_global("table")
    assert size == 8
    driver.memcpy_htod(address, np.int32([5, 6]))
    assert stored_by(module) == stored_by(module, "_Z5storePi") == 6
    with pytest.raises(driver.LogicError, match="has 8 bytes, but 12"):
        driver.memcpy_htod(address, np.int32([5, 6, 7]))
    with pytest.raises(driver.LogicError, match="no kernel 'stroe'.*store"):
        module.get_function("stroe")
    with pytest.raises(driver.LogicError, match="named symbol not found"):
        module.get_global("chair")


@pytest.mark.parametrize("target", ["cubin", "ptx"])
def test_compiled_code_loads_from_a_file(device, tmp_path, target):
    file = tmp_path / f"store.{target}"
    file.write_bytes(compiler.compile(STORE, options=["-DVALUE=3"], target=target))
    assert stored_by(driver.module_from_file(file)) == 3


def test_what_is_not_code_does_not_load(device):
    with pytest.raises(driver.Error, match="cuModuleLoadDataEx failed"):
        driver.module_from_buffer(b"neither a cubin nor PTX")


def test_sources_are_linked(device):
    module = DynamicModule().add_source("__device__ int value() { return 8; }")
    module.add_source(f"extern __device__ int value();\n#define VALUE value()\n{STORE}")
    assert stored_by(module.link()) == 8


def test_a_kernel_launches_another(gpu):
    source = """__global__ void child(int* out, int value) { *out = value; }
    __global__ void parent(int* out, int value) { child<<<1, 1>>>(out, value + 1); }"""
    try:
        parent = DynamicSourceModule(source).get_function("parent")
    except driver.RuntimeError as error:
        pytest.skip(str(error))
    out = np.zeros(1, np.int32)
    parent(driver.Out(out), 4, block=(1, 1, 1))
    assert_array_equal(out, [5])


def test_generated_kernels_compile_with_the_real_nvrtc(cpu, command, write, monkeypatch):
    toolchain = os.environ.get("KERNHOST_TOOLCHAIN")
    if not toolchain:
        pytest.skip("the toolchain's NVRTC is needed for sm_53")
    sources = []

    class Noted:
        def __init__(self, source, name, options):
            sources.append(source)

        def launch(self, *arguments):
            pass

        run = launch

    monkeypatch.setattr(host, "Kernel", Noted)
    monkeypatch.setattr(host, "device_key", object)  # So that nothing is taken from a cache.
    whole, z = gpuarray.zeros((4, 4), np.int16), gpuarray.zeros(4, np.complex64)
    _ = whole.T ** whole[0], z / 2j, whole.astype(np.float16), cumath.exp(z)
    _ = gpuarray.max(whole), gpuarray.dot(z, z), curandom.rand(4)
    ElementwiseKernel("short* x, float y", "x[i] = y")(whole[::2], 1, slice=slice(1, 3))
    ExclusiveScanKernel(np.int32, "a + b", 0)

    assert len(sources) >= 9
    script = f"""
        import kernhost as kh
        from pycuda.compiler import SourceModule
        for source in {sources!r}:
            SourceModule(source, options=["-std=c++14"])
        @kh.stage
        def nothing(frame): pass
        """
    nvrtc = {"KERNHOST_NVRTC": f"{toolchain}/lib"}
    finished = command("check", write("generated.py", script), "--arch", "sm_53", env=nvrtc)
    assert "compiles for sm_53" in finished.stderr
    assert "warning" not in finished.stderr.lower()
