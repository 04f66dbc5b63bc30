"""Contexts, threads and streams."""

import contextlib
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from pycuda import driver, gpuarray
from pycuda.compiler import SourceModule
from skcuda import cublas, fft, linalg, misc

from .values import assert_close, pair

# Slow enough on a GPU that a library on another stream would read the array too soon.
LATE_FILL = """
__global__ void late_fill(float* values, int rounds) {
    float one = 0;
    for (int round = 0; round < rounds; ++round) one = 0.5f * one + 0.5f;
    values[threadIdx.x] = one;
}
"""


@contextlib.contextmanager
def pushed_primary_context():
    context = driver.Device(0).retain_primary_context()
    context.push()
    yield
    context.pop()


@contextlib.contextmanager
def made_context():
    context = driver.Device(0).make_context()
    yield
    context.pop()


def use_each_library(seed):
    a, a_gpu = pair((8, 8), "complex128", seed=seed)
    spectrum = gpuarray.empty_like(a_gpu)
    fft.fft(a_gpu, spectrum, fft.Plan(a.shape, a.dtype, a.dtype))
    assert_close(linalg.dot(linalg.inv(a_gpu), spectrum), np.linalg.inv(a) @ np.fft.fft2(a))


@pytest.mark.parametrize("around", [contextlib.nullcontext, pushed_primary_context, made_context])
def test_any_context_on_any_thread(around):
    def work(seed):
        with around():
            use_each_library(seed)

    misc.shutdown()
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(work, range(8)))
    work(8)
    use_each_library(9)


@pytest.mark.parametrize("own_stream", [False, True])
def test_calls_follow_earlier_launches(device, own_stream):
    stream = driver.Stream() if own_stream else None
    late_fill = SourceModule(LATE_FILL).get_function("late_fill")
    plan, handle = fft.Plan(16, np.float32, np.complex64, stream=stream), cublas.cublasCreate()
    if stream:
        cublas.cublasSetStream(handle, stream.handle)
    spectrum, rounds = gpuarray.zeros(9, np.complex64), 5_000_000 if device == "cuda" else 100

    def ones_soon():
        values = gpuarray.zeros(16, np.float32)
        late_fill(values, rounds, block=(16, 1, 1), stream=stream)
        return values

    for _ in range(2):  # The first round loads code, which waits for the device.
        values = ones_soon()
        fft.fft(values, spectrum, plan, scale=True)
        assert_close(spectrum.get(stream=stream), np.eye(9)[0])
        values = ones_soon()
        assert cublas.cublasSasum(handle, 16, values.gpudata, 1) == 16
    cublas.cublasDestroy(handle)


def test_inside_a_stage(run, write):
    stage = write(
        "spectrum.py",
        """
        import numpy as np
        import kernhost as kh
        from pycuda import gpuarray
        from skcuda import fft, linalg

        plan = fft.Plan((64, 64), np.float32, np.complex64)

        @kh.stage
        def spectrum(frame: kh.Frame) -> None:
            corner = frame.planes[0][:64, :64, 0].copy()
            values = gpuarray.asarray(corner).astype(np.float32)
            result = gpuarray.empty((64, 33), np.complex64)
            fft.fft(values, result, plan)
            frame.meta["found"] = [float(result.get()[0, 0].real), float(linalg.norm(values))]
            pixels = corner.numpy().astype(float)
            frame.meta["expected"] = [pixels.sum(), np.linalg.norm(pixels)]
        """,
    )
    records = run(stage, "--source", "scene:", "--max-frames", 8).records
    assert len(records) == 8
    for record in records:
        assert record["meta"]["found"] == pytest.approx(record["meta"]["expected"], rel=1e-5)
