"""A stage in NumPy: spreads the levels of the first plane over the whole range."""

import numpy as np

import kernhost as kh


@kh.stage
def stretch_contrast(frame: kh.Frame, clip_percent: float = 1) -> None:
    plane = frame.planes[0]
    levels = plane.numpy()  # Waits for earlier stages' kernels.
    low, high = np.percentile(levels, [clip_percent, 100 - clip_percent])
    plane[...] = np.clip((levels - low) * 255 / max(high - low, 1), 0, 255).round()
    frame.meta["levels"] = [low, high]
