"""Runs each program in samples/pycuda as a user would."""

from pathlib import Path

import pytest

SAMPLES = Path(__file__).parents[2] / "samples/pycuda"
SHARED = "[10. 11. 12. 13.]\n[20. 22. 24. 26.]\n"


@pytest.fixture
def sample(command, device):
    def sample(name, **env):
        return command("--device", device, "python", SAMPLES / f"{name}.py", env=env).stdout

    return sample


def test_device_query(sample):
    lines = sample("device_query").splitlines()
    assert lines[0].startswith("Device 0: ")
    assert "  WARP_SIZE: 32" in lines


def test_vector_addition(sample):
    assert sample("vector_addition") == "[ 0. 11. 22.] ... 10989.0\n"


def test_double_array(sample):
    assert sample("double_array") == "[[ 0.  2.  4.]\n [ 6.  8. 10.]]\n"


def test_precompiled_needs_a_compiler_only_once(sample):
    assert sample("precompiled") == "[ 0.  1.  4.  9. 16.]\n"
    no_compilers = {"KERNHOST_NVRTC": "/no/such/file", "KERNHOST_CXX": "/no/such/file"}
    assert sample("precompiled", **no_compilers) == "[ 0.  1.  4.  9. 16.]\n"


def test_fft_convolution(sample):
    assert sample("fft_convolution") == "[[ 1  2  0  0]\n [ 3  4 10 20]\n [ 0  0 30 40]]\n"


def test_share_with_cupy(command, cupy):
    assert command("--device", "cuda", "python", SAMPLES / "share_with_cupy.py").stdout == SHARED


def test_share_with_torch(sample, torch):
    assert sample("share_with_torch") == SHARED
