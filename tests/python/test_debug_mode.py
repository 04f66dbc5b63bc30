"""The debug mode. It belongs to a whole process, so each test starts one."""

import json
import os
import re
import shutil
import subprocess

import pytest

from test_sanitizer import TASKS, task_pipelines

DEBUG = {"KERNHOST_DEBUG": "1"}

# Each kernel is right when `at` is 0. The line to blame has the kernel's name in a comment.
KERNELS = """\
#include <kernhost/image.cuh>
struct Row { int cells[100]; };
__device__ int table[8];
__constant__ int constants[8];
__device__ __noinline__ void put(int* to, int at) {
    to[at] = 1; // helper
}
__global__ void write(int* data, int at) {
    if (blockIdx.x == 1 && threadIdx.x == 2) data[at] = 7; // write
}
__global__ void read(int* data, int at) {
    data[0] = data[at] + 1; // read
}
__global__ void vector(int* data, int at) {
    ((int4*)data)[at] = ((int4*)data)[1]; // vector
}
__global__ void atomic(int* data, int at) {
    atomicMax(data + at, 1); // atomic
}
__global__ void fill(int* data, int at) {
    memset(data, 0, 4 * at + 4); // fill
}
__global__ void copy(int* data, int at) {
    __shared__ Row row;
    row = *(Row*)(data + at); // copy
    __syncthreads();
    data[0] = row.cells[data[1] & 63];
}
__global__ void nested(int* data, int at) {
    put(data, at); // nested
}
__global__ void pixel(kh::Image image, int at) {
    image.set(0, at, make_uchar3(1, 2, 3)); // pixel
}
__global__ void tile(int* data, int at) {
    __shared__ int cells[4][8];
    __syncthreads();
    cells[threadIdx.x][threadIdx.x == 1 ? at : 0] = 1; // tile
    data[0] = cells[0][data[1] & 7];
}
__global__ void tile_pointer(int* data, int at) {
    __shared__ int first[1024], second[1024];
    put(second, 0);
    put(first, at); // tile_pointer
}
__global__ void dynamic(int* data, int at) {
    extern __shared__ int cells[];
    cells[at] = 1; // dynamic
    data[0] = cells[data[1] & 1];
}
__global__ void local(int* data, int at) {
    int cells[4] = {};
    cells[at] = 1; // local
    data[0] = cells[data[1] & 3];
}
__global__ void local_pointer(int* data, int at) {
    int cells[4];
    put(cells, at); // local_pointer
}
__global__ void variable(int* data, int at) {
    table[at] = constants[0] + "text"[data[1] & 3]; // variable
}
__global__ void heap(int* data, int at) {
    int* cells = new int[3];
    put(cells, at); // heap
    delete[] cells;
}
"""

MISTAKES = """\
import ctypes, json, pathlib, numpy as np, kernhost as kh

kernels = kh.SourceModule(pathlib.Path("kernels.cu"))
data, neighbour = kh.zeros(101, "int32"), kh.zeros(101, "int32")
host = np.zeros(200, "int32")
image = kh.Frame.from_numpy(np.zeros((4, 256), "uint8")).image

def outcome(kernel, first, at):
    try:
        kernels.get_function(kernel)(first, at, grid=2, block=4, shared=16)
    except kh.Error as error:
        return str(error)

def freed():
    return ctypes.c_void_p(kh.zeros(101, "int32").ptr)

cases = {
    "write": ("write", data, 101), "before": ("write", data, -1), "far": ("write", data, 1 << 20),
    "null": ("write", None, 3), "numpy": ("write", host[:100], 100), "read": ("read", data, 101),
    "vector": ("vector", data, 25), "atomic": ("atomic", data, 101), "fill": ("fill", data, 101),
    "copy": ("copy", data, 2), "nested": ("nested", data, 101), "pixel": ("pixel", image, 4),
    "tile": ("tile", data, 8), "tile_pointer": ("tile_pointer", data, 1024),
    "dynamic": ("dynamic", data, 4), "local": ("local", data, -1),
    "local_pointer": ("local_pointer", data, 4096), "variable": ("variable", data, 8),
    "heap": ("heap", data, 3),
}
found = {name: outcome(*case) for name, case in cases.items()}
found["freed"] = outcome("write", freed(), 0)
found["harm"] = bool(host.any() or neighbour.numpy().any())
found["right"] = [outcome(*case[:2], 0) for name, case in cases.items() if name != "null"]
print(json.dumps(found))
"""


def line_of(text, mark):
    (number,) = [at for at, line in enumerate(text.splitlines(), 1) if line.endswith(mark)]
    return number


@pytest.fixture(scope="module", params=["g++", "clang++"])
def mistakes(request, kernhost_file, tmp_path_factory):
    """What each case of MISTAKES raised, with the folder left out."""
    if not shutil.which(request.param):
        pytest.skip(f"{request.param} is not on PATH")
    folder = tmp_path_factory.mktemp("mistakes")
    (folder / "kernels.cu").write_text(KERNELS)
    (folder / "mistakes.py").write_text(MISTAKES)
    done = subprocess.run(
        [kernhost_file, "--device", "cpu", "python", folder / "mistakes.py"],
        env=os.environ | DEBUG | {"KERNHOST_CXX": request.param},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout.replace(f"{folder}/", ""))


def test_the_message_names_the_line_the_address_the_thread_and_the_launch(mistakes):
    assert mistakes["write"] == (
        f"kernels.cu:{line_of(KERNELS, '// write')}: out-of-bounds write of 4 bytes at offset 404 "
        "of an allocation of 404 bytes (kernel 'write', block (1, 0, 0), thread (2, 0, 0))\n"
        f"  launched at mistakes.py:{line_of(MISTAKES, 'shared=16)')}"
    )


@pytest.mark.parametrize(
    ("case", "line", "cause"),
    [
        ("before", "write", "at offset -4 of an allocation of 404 bytes"),
        ("far", "write", "at offset 4194304 of an allocation of 404 bytes"),
        ("null", "write", "at offset 12 of a null pointer"),
        ("freed", "write", "may have been freed"),
        ("numpy", "write", "at offset 400 of an allocation of 400 bytes"),
        ("read", "read", "read of 4 bytes at offset 404"),
        ("vector", "vector", "write of 16 bytes at offset 400"),
        ("atomic", "atomic", "at offset 404"),
        ("fill", "fill", "write of 408 bytes at offset 0"),
        ("copy", "copy", "read of 400 bytes at offset 8"),
        ("pixel", "pixel", "inside kernhost/image.cuh:"),
        ("tile", "tile", "index 8 in an array of type 'int"),
        ("tile", "tile", "thread (1, 0, 0)"),
        ("dynamic", "dynamic", "offset 16 of dynamic shared memory, of which the launch has 16"),
        ("local", "local", "index -1 in an array of type 'int"),
        ("variable", "variable", "index 8 in an array of type 'int"),
        ("nested", "helper", "at offset 404"),
        ("tile_pointer", "helper", "offset 4096 of the shared variable 'first', which has 4096"),
        ("local_pointer", "helper", "outside the thread's local memory"),
        ("heap", "helper", "at offset 12 of an allocation of 12 bytes"),
    ],
)
def test_each_kind_of_access_is_caught(mistakes, case, line, cause):
    assert mistakes[case].startswith(f"kernels.cu:{line_of(KERNELS, f'// {line}')}: out-of-bounds")
    assert cause in mistakes[case]
    if line == "helper":
        assert f"called from kernels.cu:{line_of(KERNELS, f'// {case}')}\n" in mistakes[case]


def test_nothing_is_harmed_and_right_launches_still_run(mistakes):
    assert mistakes["harm"] is False
    assert set(mistakes["right"]) == {None}


# A terabyte past the array, which is illegal on a GPU too.
WILD = '''\
import numpy as np, kernhost as kh, pycuda.autoinit, pycuda.compiler, pycuda.driver

SOURCE = """
__global__ void innocent(int* data) { data[0] = 1; }
__global__ void wild(int* data) {
    data[(1LL << 38) + threadIdx.x] = 1; // the access
}
"""
kernels = kh.SourceModule(SOURCE)

@kh.stage(static=True)
def stage(frame):
    data = frame.array("data", 1, "int32")
    kernels.innocent(data, threads=1)
    kernels.wild(data, block=1, grid=1)  # the stage's launch
    kernels.innocent(data, threads=1)

def with_pycuda():
    module = pycuda.compiler.SourceModule(SOURCE)
    module.get_function("wild")(pycuda.driver.mem_alloc(4), block=(1, 1, 1))  # pycuda's launch

def with_a_runner():
    kh.testing.Runner(stage).run(np.zeros((4, 4), "uint8"))
'''


@pytest.mark.parametrize(
    ("arguments", "launch"),
    [
        (["--debug", "run", "wild.py", "--source", "scene:frames=1"], "the stage's launch"),
        (["python", "--debug", "-c", "import wild; wild.with_a_runner()"], "the stage's launch"),
        (["--debug", "python", "-c", "import wild; wild.with_pycuda()"], "pycuda's launch"),
    ],
    ids=["run", "testing", "pycuda"],
)
def test_a_fault_names_its_kernel_and_the_scripts_line(
    kernhost_file, write, tmp_path, device, arguments, launch
):
    write("wild.py", WILD)
    done = subprocess.run(
        [kernhost_file, "--device", device, *arguments],
        cwd=tmp_path,
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert done.returncode in (1, 2), done.stderr
    launched = f"wild.py:{line_of(WILD, launch)}"
    if device == "cuda":
        assert f"{launched}: kernel 'wild' failed: an illegal memory access" in done.stderr
    else:
        access = f"wild.py:{line_of(WILD, '// the access')}: out-of-bounds write"
        assert re.search(f"{access}.*kernel 'wild'.*\n.*launched at .*{launched}", done.stderr)
    assert "kernel 'innocent'" not in done.stderr


def test_the_detect_pipeline_runs_clean_and_gives_the_same_records(run):
    arguments = ["detect", "--source", "scene:frames=2,width=322,height=182", "--out", "video.mp4"]
    records = run(*arguments, env=DEBUG).records
    assert records[-1]["detections"]
    assert records == run(*arguments).records


# Odd sizes, every head, and boxes that cross the picture's edges.
SHIPPED = """
import numpy as np, kernhost as kh

random = np.random.default_rng(1)
levels = lambda *shape: random.integers(0, 256, shape, np.uint8)
pictures = [kh.Frame.from_numpy([levels(33, 63), levels(17, 32, 2)], "nv12"), levels(21, 9, 3)]
runner = kh.testing.Runner("p.yaml", check_replay=False)
for shape, scale in [((8, 84), 64), ((252, 8), 64), ((84, 8), 1), ((30, 6), 64)]:
    heads = random.uniform(0.4, 1, (2, *shape)).astype("float32")
    (heads[:, :4] if shape[0] == 8 else heads[..., :4])[...] *= scale
    print(all(each.detections for each in runner.run_batch(pictures, {"output0": heads})))
"""


def test_every_head_of_the_shipped_scripts_runs_clean(command, write):
    write(
        "p.yaml", "stages: [{script: letterbox, params: {size: 64}}, script: detect, script: draw]"
    )
    assert command("python", "-c", SHIPPED, env=DEBUG).stdout.split() == ["True"] * 4


def test_the_other_tasks_run_clean(command, write):
    assert "exercised" in command("python", "-c", TASKS, *task_pipelines(write), env=DEBUG).stdout


def test_a_wrong_value_of_the_variable_is_refused(command):
    done = command("run", "detect", "--source", "scene:", env={"KERNHOST_DEBUG": "x"}, status=2)
    assert "KERNHOST_DEBUG is 'x'; set it to 1 or 0" in done.stderr
