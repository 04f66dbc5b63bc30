"""Writes tables for two made-up lenses. For a real one, stack cv2.initUndistortRectifyMap's."""

from pathlib import Path

import numpy as np

WIDTH, HEIGHT = 640, 360

centre = np.array([WIDTH - 1, HEIGHT - 1]) / 2
offsets = np.dstack(np.meshgrid(np.arange(WIDTH), np.arange(HEIGHT))) - centre
radii_squared = (offsets**2).sum(axis=2, keepdims=True) / (centre**2).sum()
for camera, distortion in {"gate": -0.2, "yard": 0.1}.items():
    table = centre + offsets * (1 + distortion * radii_squared)
    np.save(Path(__file__).with_name(f"{camera}.npy"), table.astype(np.float32))
