"""Loads NVIDIA's optional libraries from wherever the host's search finds them."""

import ctypes
from collections.abc import Callable
from dataclasses import dataclass

from _kernhost import InputError, LibrarySearch


@dataclass(frozen=True)
class MathLibrary:
    title: str
    # Its functions that make and free a handle, less the library's prefix.
    create: str
    destroy: str

    @property
    def prefix(self) -> str:
        return self.title.lower()

    @property
    def variable(self) -> str:
        return f"KERNHOST_{self.title.upper()}"

    def installed(self, search: LibrarySearch) -> list[str]:
        return search.find(f"lib{self.prefix}", self.variable)

    def version(self, library: ctypes.CDLL) -> str:
        parts = [ctypes.c_int() for _ in range(3)]
        for index, part in enumerate(parts):
            library[f"{self.prefix}GetProperty"](index, ctypes.byref(part))
        return ".".join(str(part.value) for part in parts)

    def start(self, library: ctypes.CDLL) -> None:
        """Raises OSError if this release does not suit the driver or the GPU."""
        handle = ctypes.c_void_p()
        # cuFFT and cuRAND make an empty handle without looking at the GPU.
        extra = {"cuFFT": (16, 0x29, 1), "cuRAND": (100,)}.get(self.title, ())
        if status := library[self.prefix + self.create](ctypes.byref(handle), *extra):
            raise OSError(
                f"version {self.version(library)} did not start (status {status}): it is too new "
                "for the driver or the GPU, or the GPU's memory is full"
            )
        library[self.prefix + self.destroy](handle)

    def open(
        self, search: LibrarySearch, vet: Callable[[ctypes.CDLL], object]
    ) -> tuple[str, ctypes.CDLL]:
        """The first copy that loads and that `vet` does not refuse. Raises InputError."""
        refusals = ""
        for path in self.installed(search):
            try:
                library = load(path, search)
                vet(library)
                return path, library
            except (OSError, AttributeError) as failure:
                refusals += f"\n  {path}: {str(failure).removeprefix(f'{path}: ')}"
        if refusals:
            raise InputError(f"no installed {self.title} can be used:{refusals}\n{self.remedy()}")
        raise InputError(f"{self.title} was not found in the CUDA, conda, system or --site "
                         f"folders. {self.remedy()}")  # fmt: skip

    def remedy(self) -> str:
        return (
            f"Install lib{self.prefix} from NVIDIA's CUDA toolkit or JetPack, or run\n"
            f"    kernhost python -m pip install --target DIR nvidia-{self.prefix}-cu12\n"
            f"and pass --site DIR. {self.variable} names a copy that is somewhere else."
        )


CUBLAS = MathLibrary("cuBLAS", "Create_v2", "Destroy_v2")
CUFFT = MathLibrary("cuFFT", "Plan1d", "Destroy")
CUSOLVER = MathLibrary("cuSOLVER", "DnCreate", "DnDestroy")
CURAND = MathLibrary("cuRAND", "CreateGenerator", "DestroyGenerator")


def load(path: str, search: LibrarySearch) -> ctypes.CDLL:
    """Loads the NVIDIA libraries that it needs first, since the system may not find them."""
    search.load_needs_of(path)
    return ctypes.CDLL(path)
