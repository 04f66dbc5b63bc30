"""ByteTrack written plainly, with whole Kalman matrices and assignment by trying every choice."""

import functools
from dataclasses import dataclass

import numpy as np

from references import overlap

MOTION = np.eye(8) + np.eye(8, k=4)


def best_pairs(costs):
    """The least total of negative costs, and its (row, column) pairs."""

    @functools.cache
    def best(rows, taken):
        if not rows:
            return 0, ()
        choices = [best(rows[1:], taken)]
        for column in set(np.flatnonzero(costs[rows[0]] < 0)) - taken:
            total, pairs = best(rows[1:], taken | {column})
            choices.append((total + costs[rows[0]][column], ((rows[0], column), *pairs)))
        return min(choices)

    if len(costs) == 0:
        return 0, []
    # The search grows exponentially, so rows that cannot compete are settled apart.
    wants = np.array(costs) < 0
    linked = np.linalg.matrix_power(wants @ wants.T, len(costs))
    groups = [best(rows, frozenset()) for rows in {tuple(np.flatnonzero(row)) for row in linked}]
    return sum(total for total, _ in groups), sorted(pair for _, pairs in groups for pair in pairs)


def measured(box):
    x1, y1, x2, y2 = np.float64(box)
    return np.array([(x1 + x2) / 2, (y1 + y2) / 2, (x2 - x1) / (y2 - y1), y2 - y1])


def variances(height, place, speed):
    p, s = place * height / 20, speed * height / 160
    return np.diag(np.square([p, p, 1e-2, p, s, s, 1e-5, s]))


@dataclass(eq=False)
class Track:
    mean: np.ndarray
    covariance: np.ndarray
    class_id: int
    id: int = 0
    lost: bool = False
    unseen: int = 0

    @property
    def box(self):
        x, y, aspect, height = self.mean[:4]
        return np.array([x, y, x, y]) + np.array([-aspect, -1, aspect, 1]) * height / 2

    def predict(self):
        self.mean[7] *= not self.lost
        self.covariance = MOTION @ self.covariance @ MOTION.T + variances(self.mean[3], 1, 1)
        self.mean = MOTION @ self.mean
        self.unseen += 1

    def correct(self, box):
        place = self.mean[3] / 20
        total = self.covariance[:4, :4] + np.diag(np.square([place, place, 0.1, place]))
        gain = self.covariance[:, :4] @ np.linalg.inv(total)
        self.mean = self.mean + gain @ (measured(box) - self.mean[:4])
        self.covariance = self.covariance - gain @ total @ gain.T
        self.lost, self.unseen = False, 0


class Tracker:
    def __init__(self, high, low, start, buffer, agnostic):
        self.high, self.low, self.start, self.buffer, self.agnostic = (
            high,
            low,
            start,
            buffer,
            agnostic,
        )
        self.tracks, self.last_id, self.is_first = [], 0, True

    def skip(self):
        """Each followed track's predicted box, by id."""
        for track in self.tracks:
            track.predict()
        return {track.id: track.box for track in self.tracks if track.id and not track.lost}

    def confirm(self, track):
        if not track.id:
            track.id = self.last_id = self.last_id + 1

    def update(self, rows):
        """Takes rows of box, score and class; gives the boxes that belong to tracks, by id."""
        self.skip()
        owners = {}
        confident, faint = (
            rows[:, 4] >= self.high,
            (rows[:, 4] > self.low) & (rows[:, 4] < self.high),
        )
        for takes_part, offered, weights, limit in [
            (lambda track: track.id, confident, rows[:, 4], 0.8),
            (lambda track: track.id and not track.lost, faint, 1, 0.5),
            (lambda track: not track.id, confident, rows[:, 4], 0.7),
        ]:
            tracks = [track for track in self.tracks if track.unseen and takes_part(track)]
            free = offered & ~np.isin(np.arange(len(rows)), list(owners))
            costs = [
                (1 - overlap(track.box, rows[:, :4]) * weights - limit)
                * (free & (self.agnostic | (rows[:, 5] == track.class_id)))
                for track in tracks
            ]
            for row, column in best_pairs(costs)[1]:
                owners[column] = tracks[row]
                self.confirm(tracks[row])
                tracks[row].correct(rows[column, :4])
                tracks[row].class_id = rows[column, 5]

        self.tracks = [
            each for each in self.tracks if each.unseen <= (self.buffer if each.id else 0)
        ]
        for track in self.tracks:
            track.lost = track.unseen > 0
        for column, row in enumerate(rows):
            if column not in owners and row[4] >= self.start:
                mean = np.pad(measured(row[:4]), (0, 4))
                owners[column] = Track(mean, variances(mean[3], 2, 10), row[5])
                self.tracks.append(owners[column])
                if self.is_first:
                    self.confirm(owners[column])
        self.is_first = False
        return {track.id: rows[column, :4] for column, track in owners.items() if track.id}
