"""The part of a state that never changes: each row's own features, and the graph of their coordinates.

None depends on the caller's units. Stored policies read these columns, so a change here is a new policy format.
"""

from typing import NamedTuple

import numpy as np

from sigmafree.core.spec import ModelSpec
from sigmafree.data.neighbours import MANY as NEIGHBOURS
from sigmafree.data.neighbours import neighbour_graph
from sigmafree.data.working_set import Data
from sigmafree.jit.arrays import Array, IndexMatrix, Indices, Matrix, Vector
from sigmafree.jit.lanes import WIDTH
from sigmafree.samplers.learned.crowding import crowding
from sigmafree.samplers.learned.motion import local_motion

# The dynamic graph links a row to any other up to this size. Beyond it, it links to a random few, at linear cost.
FULL_GRAPH, LANDMARKS = 160, 48
FARTHEST = 1e6  # In radii of the data.
REACH = 12.0  # Of the search for neighbours: wide enough for the shipped policies, which learnt on exact graphs.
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


def _pairing(points: Matrix, split: int, reaches: Vector, data: Data) -> list[Array]:
    """How much more crowded a match is than its two points would make it, and how many matches share each."""
    first, second = (np.log(crowding.run(side, reaches)) for side in (points[:split], points[split:]))
    lines = [first / 2 + 1, second / 2 + 1, np.log(NEIGHBOURS / len(reaches)) - first - second]
    shared = [np.log(np.bincount(names)[names]) for names in data.points]
    return lines + (shared or [np.zeros((2, len(reaches)))])


def widths_of(spec: ModelSpec) -> tuple[int, ...]:
    """The coordinates of each side in a state. 2D points get a third, so that one policy serves both kinds."""
    widths = tuple(stop - first for first, stop, _ in spec.sides)
    return (3,) if widths == (2,) else widths


def describe(data: Data) -> Description:
    """The working set must be in random order, as a fit's is."""
    length, centre, radius = data.length, data.frame.centre[:, None], data.frame.radius[:, None]
    with np.errstate(over="ignore"):
        sides = [
            ((data.rows.values[a:b, :length] - centre[a:b]) / radius[a:b]).clip(-FARTHEST, FARTHEST)
            for a, b, _ in data.spec.sides
        ]
    widths, points = widths_of(data.spec), _padded(np.vstack(sides))
    split = widths[0] if len(sides) == 2 and min(widths) > 1 else 0
    columns = np.concatenate([np.arange(a, b) for a, b, _ in data.spec.sides])
    neighbours = neighbour_graph(data, columns, len(sides[0]) if split else 0, NEIGHBOURS, REACH)
    ranked = neighbours[:, RANKS].T
    squares = np.square(points[:, ranked] - points[:, None, :length]).sum(0)
    squares = np.where(ranked == np.arange(length), np.inf, squares).clip(1e-12, 100.0)
    spacing = np.log(squares) / 2

    lines = [*sides, *(np.log1p(np.square(side).sum(0)) for side in sides), spacing - spacing[-1].mean() + 0.5]
    lines.insert(1, np.zeros((sum(widths) - len(points), length)))
    lines += _quality(data.quality, length)
    if split:
        lines += _pairing(points, split, np.ascontiguousarray(squares[-1]), data)
    if widths == (2, 2):
        lines.append(local_motion.run(points, neighbours))
    if data.features is not None:
        lines.append(_standardised(data.features))
    features = np.vstack(lines, dtype=np.float32).clip(-LARGEST_INPUT, LARGEST_INPUT).T
    landmarks = np.arange(max(length, NEIGHBOURS) if length <= FULL_GRAPH else LANDMARKS) % length
    return Description(np.ascontiguousarray(features), neighbours, landmarks)
