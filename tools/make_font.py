"""Renders scripts/label_font.npy and label_font_unicode.npz. Needs Pillow and fontTools.

usage: make_font.py DejaVuSansMono-Bold.ttf unifont.otf unifont_upper.otf
"""

import sys
import unicodedata
from pathlib import Path

import numpy as np
from fontTools.ttLib import TTFont
from PIL import Image, ImageDraw, ImageFont

SCRIPTS = Path(__file__).parents[1] / "scripts"
# Even, so that a label never splits a chroma sample.
CELL_WIDTH, CELL_HEIGHT = 8, 16
UNIFONT_SIDE, UNIFONT_BASELINE = 16, 14


def render_ascii(font_file: str) -> None:
    font = ImageFont.truetype(font_file, 13)
    glyphs = []
    for code in range(ord(" "), ord("~") + 1):
        cell = Image.new("L", (CELL_WIDTH, CELL_HEIGHT))
        ImageDraw.Draw(cell).text((0, 12), chr(code), fill=255, font=font, anchor="ls")
        glyphs.append(np.asarray(cell))
    np.save(SCRIPTS / "label_font.npy", np.stack(glyphs))


def render_unicode(*font_files: str) -> None:
    """For each code: where its square starts from the pen, how far the pen moves, and its bits."""
    glyphs = {}
    for file in font_files:
        font = ImageFont.truetype(file, UNIFONT_SIDE, layout_engine=ImageFont.Layout.BASIC)
        for code in TTFont(file).getBestCmap():
            letter = chr(code)
            if code in glyphs or unicodedata.category(letter).startswith("C"):
                continue
            left, square = min(font.getbbox(letter)[0], 0), Image.new("1", (UNIFONT_SIDE,) * 2)
            ImageDraw.Draw(square).text((-left, UNIFONT_BASELINE), letter, 1, font, anchor="ls")
            glyphs[code] = left, font.getlength(letter), np.packbits(np.asarray(square), axis=1)
    codes = sorted(glyphs)
    lefts, advances, bits = zip(*(glyphs[code] for code in codes), strict=True)
    np.savez_compressed(
        SCRIPTS / "label_font_unicode.npz",
        codes=np.array(codes, np.int32),
        lefts=np.array(lefts, np.int8),
        advances=np.array(advances, np.int8),
        bits=np.stack(bits),
    )


if __name__ == "__main__":
    render_ascii(sys.argv[1])
    render_unicode(*sys.argv[2:])
