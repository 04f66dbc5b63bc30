"""Where the shipped kernels' own headers are, so that a copied script finds them too."""

from pathlib import Path

FOLDERS = [Path(__file__).with_name("include")]
