"""scikit-cuda's interface, on the machine's cuFFT, cuBLAS and cuSOLVER, or on NumPy for `cpu`."""

__version__ = "0.5.3"
