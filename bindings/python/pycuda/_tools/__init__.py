"""The parts of `pycuda.tools`, by topic."""
