"""The private parts of gpuarray, elementwise, reduction, scan, cumath and curandom."""
