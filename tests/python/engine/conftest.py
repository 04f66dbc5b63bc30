import functools

import pytest

from . import comparing


@pytest.fixture
def check(device, tmp_path):
    """`check(net, precision, arch, frames)` holds the engine to ONNX Runtime on each device."""
    return lambda net, *settings, **more: comparing.check(net, tmp_path, *settings, **more)


@pytest.fixture
def check_exact(check):
    """The same for a model with no convolution or matrix product, which nothing may round."""
    return functools.partial(check, tolerance=comparing.TOLERANCES["fp32"])


@pytest.fixture
def sweep(device):
    """`sweep(n)` counts the random cases to draw. The cpu device compiles too slowly for many."""
    return lambda count: range(count if device == "cpu" else 3 * count + 3)


@pytest.fixture(params=comparing.ARCHITECTURES)
def arch(request):
    return request.param


@pytest.fixture(params=comparing.PRECISIONS, ids=lambda name: name or "default")
def precision(request):
    return request.param
