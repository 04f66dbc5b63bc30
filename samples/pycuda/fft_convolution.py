"""Convolves a picture with a filter by multiplying their Fourier transforms."""

import numpy as np
from numpy.typing import NDArray

import pycuda.autoinit  # noqa: F401
from pycuda import gpuarray
from skcuda import fft, linalg


def convolve(picture: NDArray[np.float32], weights: NDArray[np.float32]) -> NDArray[np.float32]:
    # The transform wraps round, so pad both to the size of the whole result.
    height, width = np.add(picture.shape, weights.shape) - 1
    forward = fft.Plan((height, width), np.float32, np.complex64)
    inverse = fft.Plan((height, width), np.complex64, np.float32)

    def spectrum(values: NDArray[np.float32]) -> gpuarray.GPUArray:
        padded = np.zeros((height, width), np.float32)
        padded[: values.shape[0], : values.shape[1]] = values
        result = gpuarray.empty((height, width // 2 + 1), np.complex64)
        fft.fft(gpuarray.to_gpu(padded), result, forward)
        return result

    result = gpuarray.empty((height, width), np.float32)
    fft.ifft(linalg.multiply(spectrum(picture), spectrum(weights)), result, inverse, scale=True)
    return result.get()


if __name__ == "__main__":
    linalg.init()
    picture = np.array([[1, 0, 0], [0, 0, 10]], np.float32)
    weights = np.array([[1, 2], [3, 4]], np.float32)
    print(convolve(picture, weights).round().astype(int))
