import functools

import pytest

import kernhost as kh

from . import comparing


@pytest.fixture
def check(device, tmp_path):
    """`check(net, precision, arch, frames)` holds the engine to ONNX Runtime on each device."""
    return lambda net, *settings, **more: comparing.check(net, tmp_path, *settings, **more)


@pytest.fixture
def check_dense(check, tmp_path, capfd):
    """The same for a model with dense layers. The engine moves layers that fail its own check to
    fp32, which would hide a fault in their kernels, so this also sees that it moved none."""

    def check_dense(net, precision=None, arch=None, frames=1):
        check(net, precision, arch, frames)
        assert "stay in fp32" not in capfd.readouterr().err
        own = kh.device().architecture if kh.device().kind == "cuda" else 80
        generation = int(arch.removeprefix("sm_")) if arch else own
        fast, since = {None: ("fp16", 75), "tf32": ("tf32", 80), "fp32": ("fp32", 0)}[precision]
        used = comparing.dense_arithmetic(tmp_path / "model.onnx", frames, precision, arch)
        assert used == {fast if generation >= since else "fp32"}

    return check_dense


@pytest.fixture
def check_exact(check):
    """The same for a model with no convolution or matrix product, which nothing may round."""
    return functools.partial(check, tolerance=comparing.TOLERANCES["fp32"])


@pytest.fixture
def sweep(device):
    """`sweep(n)` counts the random cases to draw. The cpu device compiles too slowly for many."""
    return lambda count: range(count if device == "cpu" else 3 * count + 3)


@pytest.fixture(params=comparing.ARCHITECTURES)
def arch(request, device):
    if device == "cuda" and int(request.param.removeprefix("sm_")) > kh.device().architecture:
        pytest.skip(f"this GPU is older than {request.param}")
    return request.param


@pytest.fixture(params=comparing.PRECISIONS, ids=lambda name: name or "default")
def precision(request):
    return request.param
