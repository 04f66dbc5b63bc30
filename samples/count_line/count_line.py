"""Counts the tracks that cross a line, and puts the totals in each record's `meta`."""

import math

import kernhost as kh

FORGET_AFTER_FRAMES = 1000


@kh.stage
def count_line(
    frame: kh.Frame,
    start: tuple[float, float] = (0.5, 0),
    end: tuple[float, float] = (0.5, 1),
    margin: float = 0.01,
) -> None:
    """Points and `margin` are shares of the picture's size.

    Across a line that runs down the picture, `forward` is from left to right. A box's centre must
    get `margin` beyond the line, so that someone who stands on it is not counted again and again.
    """
    length = math.dist(start, end)
    if length == 0:
        raise kh.InputError("the line's start and end are the same point")
    dx, dy = (end[0] - start[0]) / length, (end[1] - start[1]) / length
    totals = frame.state.setdefault("totals", {"forward": 0, "back": 0})
    last_seen = frame.state.setdefault("last_seen", {})

    for found in frame.detections or ():
        x1, y1, x2, y2 = found.box
        x, y = (x1 + x2) / 2 / frame.width - start[0], (y1 + y2) / 2 / frame.height - start[1]
        along, beyond = x * dx + y * dy, x * dy - y * dx
        track = found.columns["track_id"]
        side, _ = last_seen.get(track, (0, 0))
        if abs(beyond) > margin:
            if side * beyond < 0 and 0 <= along <= length:
                totals["forward" if beyond > 0 else "back"] += 1
            side = 1 if beyond > 0 else -1
        last_seen[track] = side, frame.index

    oldest = frame.index - FORGET_AFTER_FRAMES
    frame.state["last_seen"] = {key: seen for key, seen in last_seen.items() if seen[1] > oldest}
    frame.meta["crossed"] = dict(totals)
