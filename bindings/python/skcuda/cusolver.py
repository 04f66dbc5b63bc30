"""cuSOLVER's common dense functions. They are column-major, and take the handle first."""

from collections.abc import Callable
from typing import Any

from kernhost._nvidia_libraries import CUSOLVER

from . import _numpy_solver as solver
from . import _routines
from ._handles import Handles
from ._routines import Routine

_CUSOLVER_EIG_MODE = _routines.EIGEN_MODES


class CUSOLVER_ERROR(Exception):
    """A status from cuSOLVER other than success."""


CUSOLVER_EXCEPTIONS: dict[int, type[CUSOLVER_ERROR]] = {
    status: type(f"CUSOLVER_STATUS_{name}", (CUSOLVER_ERROR,), {})
    for status, name in enumerate(
        "NOT_INITIALIZED ALLOC_FAILED INVALID_VALUE ARCH_MISMATCH MAPPING_ERROR EXECUTION_FAILED "
        "INTERNAL_ERROR MATRIX_TYPE_NOT_SUPPORTED NOT_SUPPORTED ZERO_PIVOT INVALID_LICENSE".split(),
        start=1,
    )
}


def cusolverCheckStatus(status: int, function: str = "cuSOLVER") -> None:
    if status != 0:
        error = CUSOLVER_EXCEPTIONS.get(status, CUSOLVER_ERROR)
        raise error(f"{function} failed with status {status}")


_handles = Handles(CUSOLVER, "cusolverDn", "", cusolverCheckStatus)


def cusolverDnCreate() -> int:
    return _handles.create()


def cusolverDnDestroy(handle: int) -> None:
    _handles.destroy(handle)


def cusolverDnSetStream(handle: int, stream: object) -> None:
    """`stream` is a stream or its handle; 0 goes back to the default stream."""
    _handles.set_stream(handle, stream)


def cusolverDnGetStream(handle: int) -> int:
    return _handles.stream(handle)


def _with_workspace(
    names: str, sizing: str, parameters: str, on_cpu: Callable[..., None]
) -> list[Routine]:
    """A routine and its _bufferSize, which takes `sizing`."""
    sizers = " ".join(f"{name}_bufferSize" for name in names.split())
    return [Routine(names, parameters, on_cpu), Routine(sizers, sizing, solver.workspace, "count")]


_ROUTINES = [
    *_with_workspace("?getrf", "m n a lda", "m n a lda workspace devIpiv devInfo", solver.getrf),
    Routine("?getrs", "trans n nrhs a lda devIpiv B ldb devInfo", solver.getrs),
    *_with_workspace(
        "?potrf", "uplo n a lda", "uplo n a lda workspace lwork devInfo", solver.potrf
    ),
    Routine("?potrs", "uplo n nrhs a lda B ldb devInfo", solver.potrs),
    *_with_workspace(
        "?gesvd",
        "m n",
        "jobu jobvt m n a lda s U ldu vt ldvt work lwork rwork devInfo",
        solver.gesvd,
    ),
    *_with_workspace("?geqrf", "m n a lda", "m n a lda tau workspace lwork devInfo", solver.geqrf),
    *_with_workspace(
        "Sorgqr Dorgqr Cungqr Zungqr",
        "m n k a lda tau",
        "m n k a lda tau work lwork devInfo",
        solver.orgqr,
    ),
    *_with_workspace(
        "Ssyevd Dsyevd Cheevd Zheevd",
        "jobz uplo n a lda w",
        "jobz uplo n a lda w workspace lwork devInfo",
        solver.syevd,
    ),
]

globals().update(_routines.functions(_handles, _ROUTINES))
globals().update({error.__name__: error for error in CUSOLVER_EXCEPTIONS.values()})


def __getattr__(name: str) -> Callable[..., Any]:
    raise AttributeError(f"kernhost's skcuda.cusolver has no {name}; CuPy has all of cuSOLVER")
