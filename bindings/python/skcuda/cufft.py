"""cuFFT's constants and errors. `skcuda.fft` has the transforms."""

CUFFT_FORWARD, CUFFT_INVERSE = -1, 1
CUFFT_R2C, CUFFT_C2R, CUFFT_C2C = 0x2A, 0x2C, 0x29
CUFFT_D2Z, CUFFT_Z2D, CUFFT_Z2Z = 0x6A, 0x6C, 0x69


class cufftError(Exception):
    """A status from cuFFT other than success."""


cufftExceptions: dict[int, type[cufftError]] = {
    status: type(f"cufft{name}", (cufftError,), {})
    for status, name in enumerate(
        "InvalidPlan AllocFailed InvalidType InvalidValue InternalError ExecFailed SetupFailed "
        "InvalidSize UnalignedData".split(),
        start=1,
    )
}
globals().update({error.__name__: error for error in cufftExceptions.values()})


def cufftCheckStatus(status: int, function: str = "cuFFT") -> None:
    if status != 0:
        raise cufftExceptions.get(status, cufftError)(f"{function} failed with status {status}")
