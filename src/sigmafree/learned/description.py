"""The part of a state that never changes: each row's own features, and the graph of their coordinates.

None depends on the caller's units. Stored policies read these columns, so a change here is a new policy format.
"""

from typing import NamedTuple

import numpy as np

from sigmafree.jit.arrays import Array, IndexMatrix, Indices, Matrix, Vector
from sigmafree.jit.lanes import WIDTH
from sigmafree.learned.graph import NEIGHBOURS, crowding, nearest_rows
from sigmafree.learned.motion import local_motion
from sigmafree.models.problem import Problem, WorkingSet

# The dynamic graph links a row to any other up to this size. Beyond it, it links to a random few, at linear cost.
FULL_GRAPH, LANDMARKS = 160, 48
FARTHEST = 1e6  # In radii of the data.
LARGEST_INPUT = 6.0
RANKS = [0, 2, 6, NEIGHBOURS - 1]  # The neighbours whose distances are inputs.


class Description(NamedTuple):
    features: Array  # One line a row.
    neighbours: IndexMatrix
    landmarks: Indices

    def reordered(self, order: Indices) -> "Description":
        """For rows whose i-th is this one's `order[i]`."""
        position = np.empty_like(order)
        position[order] = np.arange(len(order))
        return Description(self.features[order], position[self.neighbours[order]], position[self.landmarks])


def _padded(lines: Array) -> Matrix:
    padded = np.full((len(lines), -(-lines.shape[1] // WIDTH) * WIDTH), np.nan)
    padded[:, : lines.shape[1]] = lines
    return padded


def _quality(quality: Vector | None, length: int) -> list[Array]:
    """Only the order counts, and ties share their middle rank. Equal qualities are as good as none."""
    if quality is None or quality.min() == quality.max():
        return [np.zeros((3, length))]
    _, level, counts = np.unique(quality, return_inverse=True, return_counts=True)
    above = (1 - (counts.cumsum() - counts / 2) / length)[level]
    return [np.ones(length), 2 - 4 * above, -np.log(above) - 1]


def _standardised(features: Array) -> Array:
    with np.errstate(all="ignore"):
        values = np.ma.masked_invalid(features.astype(float))
        return ((values - values.mean(0)) / values.std(0)).filled(0.0).T


def _pairing(points: Matrix, split: int, reaches: Vector, working: WorkingSet) -> list[Array]:
    """How much more crowded a match is than its two points would make it, and how many matches share each."""
    first, second = (np.log(crowding.run(side, reaches)) for side in (points[:split], points[split:]))
    lines = [first / 2 + 1, second / 2 + 1, np.log(NEIGHBOURS / len(reaches)) - first - second]
    shared = [np.log(np.bincount(names)[names]) for names in working.points]
    return lines + (shared or [np.zeros((2, len(reaches)))])


def widths_of(problem: Problem) -> tuple[int, ...]:
    """The coordinates of each side in a state. 2D points get a third, so that one policy serves both kinds."""
    widths = tuple(stop - first for first, stop in problem.sides[:, :2].tolist())
    return (3,) if widths == (2,) else widths


def describe(problem: Problem, working: WorkingSet) -> Description:
    """The working set must be in random order, as a fit's is."""
    length, (centre, radius) = len(working.chosen), problem.frame[2:, :, None]
    with np.errstate(over="ignore"):
        sides = [
            ((problem.table[a:b].take(working.chosen, 1) - centre[a:b]) / radius[a:b]).clip(-FARTHEST, FARTHEST)
            for a, b in problem.sides[:, :2].tolist()
        ]
    widths, points = widths_of(problem), _padded(np.vstack(sides))
    split = widths[0] if len(sides) == 2 and min(widths) > 1 else 0
    # The search for neighbours walks along one column, and is quadratic if the rows do not spread along it.
    axis = int(np.minimum(np.abs(points[:, :length]), 1.0).sum(1).argmax())
    rising = points[axis, :length].argsort()
    neighbours, squares = nearest_rows.run(_padded(points.take(rising, 1)), rising, axis, split)
    squares = squares[:, RANKS].T.clip(1e-12, 100.0)
    spacing = np.log(squares) / 2

    lines = [*sides, *(np.log1p(np.square(side).sum(0)) for side in sides), spacing - spacing[-1].mean() + 0.5]
    lines.insert(1, np.zeros((sum(widths) - len(points), length)))
    lines += _quality(working.quality, length)
    if split:
        lines += _pairing(points, split, np.ascontiguousarray(squares[-1]), working)
    if widths == (2, 2):
        lines.append(local_motion.run(points, neighbours))
    if working.features is not None:
        lines.append(_standardised(working.features))
    features = np.vstack(lines, dtype=np.float32).clip(-LARGEST_INPUT, LARGEST_INPUT).T
    landmarks = np.arange(max(length, NEIGHBOURS) if length <= FULL_GRAPH else LANDMARKS) % length
    return Description(np.ascontiguousarray(features), neighbours, landmarks)
