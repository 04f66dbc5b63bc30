"""`kernhost devices`: what CUDA's deviceQuery prints."""

import contextlib
import json
import sys
from typing import Any

import kernhost as kh
from kernhost._runtime import own_nvrtc_version
from pycuda import driver

from .commands import run_command
from .doctor.findings import cuda_version

# The driver does not tell how many cores a multiprocessor has.
_ARCHITECTURES_BY_CORES = {
    192: (30, 32, 35, 37),
    128: (50, 52, 53, 61, 62, 86, 87, 89, 90, 100, 101, 103, 110, 120, 121),
    64: (60, 70, 72, 75, 80),
}
_COMPUTE_MODES = {0: "default", 1: "exclusive thread", 2: "prohibited", 3: "exclusive process"}

# Each is a label and a pattern over the attributes. A row is left out if the driver lacks one.
_SIZES = {
    "Clock rate": "{CLOCK_RATE} kHz",
    "Memory clock rate": "{MEMORY_CLOCK_RATE} kHz",
    "Memory bus width": "{GLOBAL_MEMORY_BUS_WIDTH} bits",
    "L2 cache": "{L2_CACHE_SIZE} bytes",
    "Constant memory": "{TOTAL_CONSTANT_MEMORY} bytes",
    "Shared memory per block": "{MAX_SHARED_MEMORY_PER_BLOCK} bytes",
    "Shared memory per multiprocessor": "{MAX_SHARED_MEMORY_PER_MULTIPROCESSOR} bytes",
    "Registers per block": "{MAX_REGISTERS_PER_BLOCK}",
    "Warp size": "{WARP_SIZE}",
    "Threads per multiprocessor": "{MAX_THREADS_PER_MULTIPROCESSOR}",
    "Threads per block": "{MAX_THREADS_PER_BLOCK}",
    "Largest block": "{MAX_BLOCK_DIM_X} x {MAX_BLOCK_DIM_Y} x {MAX_BLOCK_DIM_Z}",
    "Largest grid": "{MAX_GRID_DIM_X} x {MAX_GRID_DIM_Y} x {MAX_GRID_DIM_Z}",
    "Largest 1D texture": "{MAXIMUM_TEXTURE1D_WIDTH}",
    "Largest 2D texture": "{MAXIMUM_TEXTURE2D_WIDTH} x {MAXIMUM_TEXTURE2D_HEIGHT}",
    "Largest 3D texture": (
        "{MAXIMUM_TEXTURE3D_WIDTH} x {MAXIMUM_TEXTURE3D_HEIGHT} x {MAXIMUM_TEXTURE3D_DEPTH}"
    ),
    "Largest layered 1D texture": (
        "{MAXIMUM_TEXTURE1D_LAYERED_WIDTH}, {MAXIMUM_TEXTURE1D_LAYERED_LAYERS} layers"
    ),
    "Largest layered 2D texture": (
        "{MAXIMUM_TEXTURE2D_ARRAY_WIDTH} x {MAXIMUM_TEXTURE2D_ARRAY_HEIGHT}, "
        "{MAXIMUM_TEXTURE2D_ARRAY_NUMSLICES} layers"
    ),
    "Largest pitch": "{MAX_PITCH} bytes",
    "Texture alignment": "{TEXTURE_ALIGNMENT} bytes",
    "Surface alignment": "{SURFACE_ALIGNMENT} bytes",
    "Copy engines": "{ASYNC_ENGINE_COUNT}",
    "PCI domain, bus, device": "{PCI_DOMAIN_ID}, {PCI_BUS_ID}, {PCI_DEVICE_ID}",
}
_ABILITIES = {
    "Concurrent kernels": "CONCURRENT_KERNELS",
    "Time limit on kernels": "KERNEL_EXEC_TIMEOUT",
    "Shares the host's memory": "INTEGRATED",
    "Maps pinned host memory": "CAN_MAP_HOST_MEMORY",
    "ECC": "ECC_ENABLED",
    "Unified addressing": "UNIFIED_ADDRESSING",
    "Managed memory": "MANAGED_MEMORY",
    "Compute preemption": "COMPUTE_PREEMPTION_SUPPORTED",
    "Cooperative launch": "COOPERATIVE_LAUNCH",
}


def cores_per_multiprocessor(architecture: int) -> int | None:
    known = _ARCHITECTURES_BY_CORES.items()
    return next((cores for cores, architectures in known if architecture in architectures), None)


def facts(ordinal: int) -> dict[str, Any]:
    device, on_gpu = driver.Device(ordinal), kh.device().kind == "cuda"
    attributes = {str(name): int(value) for name, value in device.get_attributes().items()}
    major, minor = device.compute_capability()
    count = attributes["MULTIPROCESSOR_COUNT"]
    each = cores_per_multiprocessor(10 * major + minor) if on_gpu else 1
    return {
        "device": f"cuda:{ordinal}" if on_gpu else "cpu",
        "name": device.name(),
        "driver_version": cuda_version(driver.get_driver_version()) if on_gpu else None,
        "compute_capability": f"{major}.{minor}",
        "total_memory": device.total_memory(),
        "multiprocessors": count,
        "cores_per_multiprocessor": each,
        "cores": each and each * count,
        "attributes": attributes,
    }


def _needs(driver_version: str | None) -> str | None:
    if driver_version is None:
        return None
    own = own_nvrtc_version()
    suits = own and own // 1000 <= int(driver_version.partition(".")[0])
    return "only this driver" if suits else "NVRTC or precompiled code; see kernhost doctor"


def describe(device: dict[str, Any]) -> str:
    attributes = device["attributes"]
    rows = {
        "Driver's CUDA version": device["driver_version"],
        "Kernels and models need": _needs(device["driver_version"]),
        "Compute capability": device["compute_capability"],
        "Global memory": f"{device['total_memory'] >> 20} MiB ({device['total_memory']} bytes)",
        "Multiprocessors": device["multiprocessors"],
        "Cores per multiprocessor": device["cores_per_multiprocessor"] or "unknown",
        "Cores": device["cores"] or "unknown",
    }
    for label, pattern in _SIZES.items():
        with contextlib.suppress(KeyError):
            rows[label] = pattern.format_map(attributes)
    for label, name in _ABILITIES.items():
        if name in attributes:
            rows[label] = "yes" if attributes[name] else "no"
    rows["Compute mode"] = _COMPUTE_MODES.get(attributes.get("COMPUTE_MODE"))
    lines = [f"  {label:<34}{value}" for label, value in rows.items() if value is not None]
    return "\n".join([f"{device['device']}: {device['name']}", *lines])


def main() -> None:
    try:
        kh.device()
        devices = [facts(ordinal) for ordinal in range(driver.Device.count())]
    except (kh.Error, driver.Error) as failure:
        raise kh.InputError(f"{failure}; see kernhost doctor") from None
    as_json = "--json" in sys.argv
    print(json.dumps(devices, indent=2) if as_json else "\n\n".join(map(describe, devices)))


if __name__ == "__main__":
    run_command(main)
