"""Renders scripts/label_font.npy. Needs Pillow.

usage: make_font.py DejaVuSansMono-Bold.ttf
"""

import sys
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

# Even, so that a label never splits a chroma sample.
CELL_WIDTH, CELL_HEIGHT = 8, 16


def main(font_file: str) -> None:
    font = ImageFont.truetype(font_file, 13)
    glyphs = []
    for code in range(ord(" "), ord("~") + 1):
        cell = Image.new("L", (CELL_WIDTH, CELL_HEIGHT))
        ImageDraw.Draw(cell).text((0, 12), chr(code), fill=255, font=font, anchor="ls")
        glyphs.append(np.asarray(cell))
    np.save(Path(__file__).parent.parent / "scripts/label_font.npy", np.stack(glyphs))


if __name__ == "__main__":
    main(*sys.argv[1:])
