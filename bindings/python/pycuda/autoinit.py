"""Importing this pushes a context on the default device. It is the primary context."""

from .tools import make_default_context

context = make_default_context()
device = context.get_device()
