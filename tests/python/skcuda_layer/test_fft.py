import numpy as np
import pytest

from pycuda import gpuarray
from skcuda import fft

from .values import assert_close, each_dtype, pair


@each_dtype
@pytest.mark.parametrize("shape", [(16,), (15,), (6, 9), (4, 5, 6)])
@pytest.mark.parametrize("batch", [1, 3])
def test_there_and_back(dtype, shape, batch):
    x, x_gpu = pair((batch, *shape), dtype)
    forward = np.fft.fftn if x.dtype.kind == "c" else np.fft.rfftn
    expected = forward(x, axes=range(1, x.ndim))
    spectrum = gpuarray.empty(expected.shape, np.result_type(dtype, np.complex64))
    back = gpuarray.empty_like(x_gpu)
    there_plan = fft.Plan(shape, dtype, spectrum.dtype, batch)
    back_plan = fft.Plan(shape, spectrum.dtype, dtype, batch)

    fft.fft(x_gpu, spectrum, there_plan)
    assert_close(spectrum, expected)
    fft.ifft(spectrum, back, back_plan)
    assert_close(back, x * np.prod(shape))

    fft.fft(x_gpu, spectrum, there_plan)
    fft.ifft(spectrum, back, back_plan, scale=True)
    assert_close(back, x)


def test_in_place_and_scaled_forward():
    x, x_gpu = pair(32, "complex64")
    fft.fft(x_gpu, x_gpu, fft.Plan(32, np.complex64, np.complex64), True)
    assert_close(x_gpu, np.fft.fft(x) / 32)


def test_advanced_layout_transforms_columns():
    x, x_gpu = pair((8, 5), "complex64")
    y_gpu, embed = gpuarray.empty((5, 8), x.dtype), np.array([8], np.int32)
    layout = {"inembed": embed, "istride": 5, "idist": 1, "onembed": embed, "odist": 8}
    fft.fft(x_gpu, y_gpu, fft.Plan(8, x.dtype, x.dtype, batch=5, **layout))
    assert_close(y_gpu, np.fft.fft(x, axis=0).T)


def test_a_work_area_of_ones_own():
    x, x_gpu = pair(10007, "complex64")
    plan = fft.Plan(x.size, x.dtype, x.dtype, auto_allocate=False)
    plan.set_work_area(gpuarray.empty(plan.worksize + 1, np.uint8))
    fft.fft(x_gpu, x_gpu, plan)
    assert_close(x_gpu, np.fft.fft(x))


def test_mistakes_are_refused():
    real, spectrum = gpuarray.zeros(16, np.float32), gpuarray.zeros(9, np.complex64)
    plan = fft.Plan(16, np.float32, np.complex64)
    with pytest.raises(ValueError, match="output is too small: the plan needs 9"):
        fft.fft(real, spectrum[:8], plan)
    with pytest.raises(ValueError, match="not contiguous"):
        fft.fft(gpuarray.zeros(32, np.float32)[::2], spectrum, plan)
    with pytest.raises(ValueError, match="is for fft"):
        fft.ifft(real, spectrum, plan)
    with pytest.raises(ValueError, match="in place"):
        fft.fft(spectrum.view(np.float32), spectrum, plan)
    with pytest.raises(TypeError, match="must be a GPUArray"):
        fft.fft(real.get(), spectrum, plan)
    with pytest.warns(UserWarning, match="input is float64"):
        fft.fft(gpuarray.zeros(16, np.float64), spectrum, plan)
    with pytest.raises(ValueError, match="no transform from float32 to complex128"):
        fft.Plan(16, np.float32, np.complex128)
    with pytest.raises(ValueError, match="1 to 3 axes"):
        fft.Plan((4, 0), np.float32, np.complex64)
