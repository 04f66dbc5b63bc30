"""Run with: kernhost python -m pytest. It needs no GPU."""

import numpy as np

import kernhost as kh


def test_adds_the_amount_and_stops_at_white() -> None:
    # The runner also checks that a static stage's replay equals its direct execution.
    runner = kh.testing.Runner("brighten.py", params={"amount": 30})
    for index in range(3):
        picture, _ = kh.testing.scene(index)
        expected = np.minimum(picture.astype(int) + 30, 255)
        np.testing.assert_array_equal(runner.run(picture).to_rgb(), expected)
