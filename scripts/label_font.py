"""The glyphs that labels are drawn with: printable ASCII, from space on, as (95, height, width).

tools/make_font.py renders them from DejaVu Sans Mono; label_font.txt is its licence.
"""

from pathlib import Path

import numpy as np

GLYPHS = np.load(Path(__file__).with_suffix(".npy"))
