"""The least that a CUDA C++ program does for one result: start the driver, launch, read back."""

import subprocess
from pathlib import Path

KERNEL = "__global__ void answer(int* value) { *value = 42; }"
_MAIN = r"""
#include <cstdio>
int main() {
    int* on_device;
    int value = 0;
    cudaMalloc(&on_device, sizeof value);
    answer<<<1, 1>>>(on_device);
    cudaMemcpy(&value, on_device, sizeof value, cudaMemcpyDeviceToHost);
    std::printf("{\"meta\":{\"answer\":%d}}\n", value);
    std::fflush(stdout);
    std::getchar();  // So that its memory can be read.
}
"""


def build_bare_program(folder: Path) -> Path:
    (folder / "bare.cu").write_text(KERNEL + _MAIN)
    subprocess.run(["nvcc", "-O2", "-arch=native", "bare.cu", "-o", "bare"], cwd=folder, check=True)
    return folder / "bare"
