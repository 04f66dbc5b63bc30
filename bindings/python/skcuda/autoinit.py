"""Importing this is `skcuda.misc.init()`."""

from . import misc

misc.init()
