"""The same as `pycuda.autoinit`, whose context is already the primary one."""

from .autoinit import context, device

__all__ = ["context", "device"]
