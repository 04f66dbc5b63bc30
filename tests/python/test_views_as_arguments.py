"""A view whose elements are not where a kernel would look for them is refused, never misread."""

import numpy as np
import pytest

import kernhost as kh
from pycuda import compiler, driver

pytestmark = pytest.mark.usefixtures("device")

SOURCE = r"""
__global__ void floats(const float* in, float* out) { out[threadIdx.x] = in[threadIdx.x]; }
__global__ void pairs(const float2* in, float* out) { out[threadIdx.x] = in[threadIdx.x].x; }
__global__ void anything(const void* in, float* out) { *out = *(const float*)in; }
__global__ void first_column(const unsigned char* in, int pitch, float* out) {
    out[threadIdx.x] = in[(int)threadIdx.x * pitch];
}
"""
BOXES = np.arange(12, dtype=np.float32).reshape(3, 4)


@pytest.mark.parametrize(
    ("kernel", "index", "apart"),
    [
        ("floats", np.s_[:, 0], 16),
        ("floats", np.s_[:, :1], 16),
        ("floats", np.s_[:, ::2], 8),
        ("floats", np.s_[0, ::-1], -4),
        ("anything", np.s_[:, 0], 16),
        ("pairs", np.s_[:, :2], 16),
    ],
)
def test_a_view_with_gaps_is_refused_and_its_copy_is_read_rightly(kernel, index, apart):
    launch = kh.SourceModule(SOURCE).get_function(kernel)
    view, out = kh.to_device(BOXES)[index], kh.zeros(3)
    with pytest.raises(TypeError, match=rf"parameter 1 'in' .* {apart} bytes apart.*copy\(\)"):
        launch(view, out, block=3, grid=1)
    launch(view.copy(), out, block=3, grid=1)
    expected = BOXES[:, 0] if kernel == "pairs" else BOXES[index].ravel()[:3]
    count = 1 if kernel == "anything" else 3
    np.testing.assert_array_equal(out.numpy()[:count], expected[:count])


@pytest.mark.parametrize("view", [BOXES.T, BOXES[:, 0], np.broadcast_to(BOXES[0, :1], 3)])
def test_numpys_views_are_refused_too(view, device):
    if device != "cpu":
        pytest.skip("only the cpu device takes NumPy's memory")
    with pytest.raises(TypeError, match="bytes apart"):
        kh.SourceModule(SOURCE).floats(view, kh.zeros(3), block=3, grid=1)


def test_torchs_transposed_view_is_refused(torch, device):
    tensor = torch.from_numpy(BOXES).to(device).T
    with pytest.raises(TypeError, match=r"contiguous\(\)"):
        kh.SourceModule(SOURCE).floats(tensor, kh.zeros(3), block=3, grid=1)


@pytest.mark.parametrize("index", [np.s_[:, :3], np.s_[:, 1:2], np.s_[::2, 1:], np.s_[::-1]])
def test_rows_may_be_any_distance_apart(index):
    picture = np.arange(30, dtype=np.uint8).reshape(6, 5)
    view, out = kh.to_device(picture)[index], kh.zeros(3)
    kh.SourceModule(SOURCE).first_column(view, view.strides[0], out, block=3, grid=1)
    np.testing.assert_array_equal(out.numpy(), picture[index][:3, 0])


def test_reports_and_named_arrays_follow_the_strides():
    @kh.stage
    def stage(frame):
        frame["column"] = kh.to_device(BOXES)[:, 0]
        frame.report("backwards", frame["column"][::-1])

    result = kh.testing.Runner(stage).run(np.zeros((2, 2), np.uint8))
    assert (result["column"].tolist(), result.meta["backwards"]) == ([0, 4, 8], [8, 4, 0])


def test_pycuda_refuses_such_a_view_of_a_kernhost_array():
    column = kh.to_device(BOXES)[:, 0]
    launch = compiler.SourceModule(SOURCE).get_function("floats")
    with pytest.raises(TypeError, match="16 bytes apart"):
        launch(column, kh.zeros(3), block=(3, 1, 1))
    with pytest.raises(driver.LogicError, match="a view with gaps"):
        driver.memcpy_dtoh(np.empty(3, np.float32), column)
