"""PyCUDA's array code on a frame's planes, inside a pipeline's stage."""

from typing import Any

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from numpy.typing import NDArray

import kernhost as kh
from pycuda import curandom, gpuarray
from pycuda.elementwise import ElementwiseKernel

pytestmark = pytest.mark.usefixtures("device")

halve = ElementwiseKernel("unsigned char *pixels", "pixels[i] /= 2", "halve")


def pictures() -> NDArray[Any]:
    """With rows that the frame pool pads."""
    return np.random.default_rng(0).integers(0, 256, (3, 6, 70), np.uint8)


@pytest.mark.parametrize("static", [False, True])
def test_array_code_works_on_a_plane(static: bool) -> None:
    @kh.stage(static=static)
    def stage(frame: kh.Frame) -> None:
        halve(frame.planes[0])
        luma = gpuarray.asarray(frame.planes[0])
        luma[2:] += 1
        total = kh.empty((), np.int32)
        gpuarray.asarray(total).set(gpuarray.sum(2 * luma.astype(np.int32)))
        frame.report("total", total)

    runner = kh.testing.Runner(stage)
    for picture in pictures():
        result = runner.run(picture)
        expected = picture // 2
        expected[2:] += 1
        assert_array_equal(result.planes[0], expected)
        assert result.meta["total"] == 2 * expected.sum()


def test_an_array_can_be_laid_over_a_planes_address() -> None:
    @kh.stage
    def stage(frame: kh.Frame) -> None:
        plane = frame.planes[0]
        luma = gpuarray.GPUArray(plane.shape, np.uint8, gpudata=plane.ptr, strides=plane.strides)
        luma.set(luma.get()[::-1])

    picture = pictures()[0]
    assert_array_equal(kh.testing.Runner(stage).run(picture).planes[0], picture[::-1])


def test_a_static_stage_may_not_freeze_random_numbers() -> None:
    @kh.stage(static=True)
    def stage(frame: kh.Frame) -> None:
        curandom.rand(4)

    with pytest.raises(kh.Error, match="same in every frame"):
        kh.testing.Runner(stage).run(pictures()[0])
