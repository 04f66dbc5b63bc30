"""Decides whether an app carries NVRTC and ONNX Runtime's CPU build."""

import argparse

from _kernhost import InputError

from ..commands import log
from .plans import Plans

# As the runtime's pieces are labelled.
NVRTC = "nvrtc"
CPU_RUNTIME = "onnxruntime"


def check_options(options: argparse.Namespace) -> None:
    for part in ("nvrtc", "cpu_runtime"):
        if vars(options)[f"with_{part}"] and vars(options)[f"without_{part}"]:
            name = part.replace("_", "-")
            raise InputError(f"--with-{name} and --without-{name} do not go together")


def check_models(options: argparse.Namespace, models: list[str]) -> None:
    """Refuses to make an app that could run its models nowhere."""
    if not (models and options.without_cpu_runtime):
        return
    if options.device == "cpu":
        raise InputError(f"--without-cpu-runtime: the cpu device needs it to run {models[0]}")
    if not (options.arch or options.target or options.with_gpu_runtime):
        raise InputError(
            f"--without-cpu-runtime: {models[0]} is checked against it when it is compiled for a "
            "GPU. Have that done now, by naming the GPU with --arch or --target"
        )


def left_out(options: argparse.Namespace, plans: Plans, carries_nvrtc: bool) -> list[str]:
    """`carries_nvrtc` is false if the app's runtime has none, or if it is given another."""
    unplanned = sorted(plans.left_to_box) if options.device != "cpu" else []
    keeps_nvrtc = carries_nvrtc and (options.with_nvrtc or unplanned) and not options.without_nvrtc
    # It runs models on the cpu device, and is what a new plan is checked against.
    may_use_cpu_runtime = (
        options.device != "cuda" or options.with_nvrtc or unplanned or plans.refused
    )
    keeps_cpu_runtime = options.with_cpu_runtime or (
        may_use_cpu_runtime and not options.without_cpu_runtime
    )

    names = ", ".join(unplanned)
    if unplanned and not keeps_cpu_runtime:
        log.warning("with no CPU runtime, %s will need ONNX Runtime's GPU build or TensorRT", names)
    elif unplanned and options.without_nvrtc:
        log.warning("on a GPU, %s will need the box's own NVRTC", names)
    elif keeps_nvrtc and not (options.with_nvrtc or options.arch):
        log.info(
            "the app carries NVRTC, to compile %s at its first start on a GPU. --arch sm_XY "
            "compiles it now for that GPU, and leaves NVRTC out",
            names,
        )
    return [NVRTC] * (not keeps_nvrtc) + [CPU_RUNTIME] * (not keeps_cpu_runtime)
