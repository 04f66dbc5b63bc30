"""The kernel behind every reduction. It works on Storage, so that GPUArray can use it too."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from . import host
from .program import Program, ctype_of
from .signatures import parameters_of
from .storage import Storage

_MAX_BLOCKS = 1024
_MIN_ELEMENTS_PER_THREAD = 16

# Each block reduces one stretch of the elements. A second launch, of one block, is given their
# results as `pycuda_partials`. It has the same arguments, which `reduce_expr` may mention.
_BODY = """
    typedef {ctype} out_type;
    auto pycuda_combine = [&](out_type a, out_type b) -> out_type {{ return {reduce_expr}; }};
    // Bytes, because shared memory cannot be given a type that has a constructor.
    __shared__ __align__(16) unsigned char pycuda_bytes[{max_threads} * sizeof(out_type)];
    out_type* pycuda_totals = (out_type*)pycuda_bytes;

    out_type pycuda_total = {neutral};
    size_t pycuda_start = blockIdx.x * pycuda_stretch;
    size_t pycuda_end = pycuda_start + pycuda_stretch;
    if (pycuda_partials) {{
        for (size_t i = threadIdx.x; i < pycuda_end; i += blockDim.x) {{
            pycuda_total = pycuda_combine(pycuda_total, ((out_type*)pycuda_partials)[i]);
        }}
    }} else {{
        if (pycuda_end > n) pycuda_end = n;
        for (size_t i = pycuda_start + threadIdx.x; i < pycuda_end; i += blockDim.x) {{
            pycuda_total = pycuda_combine(pycuda_total, ({map_expr}));
        }}
    }}
    pycuda_totals[threadIdx.x] = pycuda_total;
    for (unsigned pycuda_half = blockDim.x / 2; pycuda_half > 0; pycuda_half /= 2) {{
        __syncthreads();
        if (threadIdx.x >= pycuda_half) continue;
        out_type* pycuda_own = pycuda_totals + threadIdx.x;
        *pycuda_own = pycuda_combine(*pycuda_own, pycuda_own[pycuda_half]);
    }}
    if (threadIdx.x == 0) ((out_type*)pycuda_results)[blockIdx.x] = pycuda_totals[0];"""
_PLAIN = "size_t n, size_t pycuda_stretch, const void* pycuda_partials, void* pycuda_results"


class Reducer:
    """`ReductionKernel`, which extends this class, describes the arguments."""

    def __init__(
        self,
        dtype_out: DTypeLike,
        neutral: object,
        reduce_expr: str,
        map_expr: str | None = None,
        arguments: str | Sequence[Any] | None = None,
        name: str = "reduce_kernel",
        keep: bool = False,
        options: Sequence[str] | None = None,
        preamble: str = "",
    ) -> None:
        self.dtype_out = np.dtype(dtype_out)
        ctype = ctype_of(self.dtype_out)
        self._max_threads = host.threads_that_share(self.dtype_out.itemsize)
        body = _BODY.format(
            ctype=ctype,
            neutral=neutral,
            reduce_expr=reduce_expr,
            map_expr=map_expr or "in[i]",
            max_threads=self._max_threads,
        )
        parameters = parameters_of(arguments or f"const {ctype} *in")
        self._program = Program(name, parameters, _PLAIN, body, preamble, options, from_user=True)
        self._program.kernel()

    def _reduce(self, values: Sequence[Any], size: int, out: Storage, stream: Any) -> None:
        """Combines `size` elements into `out`. The caller has checked `values` and `out`."""
        kernel, arguments = self._program.bind(values)
        threads = min(self._max_threads, host.cooperating_threads())
        per_thread = max(_MIN_ELEMENTS_PER_THREAD, -(-size // (threads * _MAX_BLOCKS)))
        stretch = threads * per_thread
        blocks = -(-size // stretch)
        partials = None
        if blocks > 1:
            partials = host.allocate(blocks * self.dtype_out.itemsize)
            kernel.launch((blocks,), (threads,), stream, *arguments, size, stretch, None, partials)
            stretch = blocks
        kernel.launch((1,), (threads,), stream, *arguments, size, stretch, partials, out._memory)
