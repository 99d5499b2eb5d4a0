"""Agreement among neighbours: a true match and its neighbours move by nearly one affine map; a false one has none."""

import math
from typing import Any

import numpy as np

from sigmafree.jit.algebra import fill, pack_count
from sigmafree.jit.arrays import Indices, Matrix, Vector
from sigmafree.jit.compile import helper, inlined, stage
from sigmafree.jit.lanes import (
    TAGS,
    WIDTH,
    Lanes,
    float_bits,
    lane,
    maximum,
    minimum,
    splat,
    stack_lanes,
    tagged,
    where,
    windows,
    with_lane,
)

NEIGHBOURS, ANCHORS = 8, 5  # Each pair of the nearest `ANCHORS` proposes a map; the other neighbours check it.
TOLERANCE = 0.45  # Of a neighbour's offset: surfaces curve, and keypoints are noisy.
MOST_WINDOW = 200
FAR = 1e30
SAME_POINT = 1e-5  # Squared, in radii of the data: about a pixel.


@inlined
def _key(columns: Any, own: Any, other: int, tag: int) -> Lanes:
    """The squared distance to the rows from `other` on, on both sides together."""
    at = np.uint64(other)
    x, y = columns[0][at] - own[0], columns[1][at] - own[1]
    u, v, w = columns[2][at] - own[2], columns[3][at] - own[3], columns[4][at] - own[4]
    first, second = x * x + y * y, u * u + v * v + w * w
    # A match that shares a point with this one, or nearly, is no witness.
    return tagged(where(minimum(first, second) > SAME_POINT, first + second, 2 * FAR), tag)


@helper
def _nearest(points: Matrix, row: int, window: int, offsets: Any) -> None:
    """The offsets to the neighbours of eight rows, nearest first."""
    columns = windows(points[0]), windows(points[1]), windows(points[2]), windows(points[3]), windows(points[4])
    own = columns[0][row], columns[1][row], columns[2][row], columns[3][row], columns[4][row]
    nearest = stack_lanes(NEIGHBOURS)
    fill(nearest, tagged(splat(FAR), window))
    for tag in range(window):
        # Of a far row behind and a near one ahead, or the reverse, only the closer competes: half the sorting.
        key = minimum(_key(columns, own, row - window + tag, tag), _key(columns, own, row + 1 + tag, window + 1 + tag))
        for k in range(NEIGHBOURS):
            nearest[k], key = minimum(key, nearest[k]), maximum(key, nearest[k])
    for k in range(NEIGHBOURS):
        for column in range(5):
            values = splat(0.0)
            for i in range(WIDTH):
                other = row + i - window + (float_bits(lane(nearest[k], i)) & (TAGS - 1))
                values = with_lane(values, i, points[column, np.uint64(other)])
            offsets[k, column] = values - own[column]


@helper
def _best_map(offsets: Any) -> Lanes:
    """The most neighbours, counted softly, that follow one affine map through two others."""
    tolerance = stack_lanes(NEIGHBOURS)
    for k in range(NEIGHBOURS):
        length = offsets[k, 2] * offsets[k, 2] + offsets[k, 3] * offsets[k, 3] + offsets[k, 4] * offsets[k, 4]
        tolerance[k] = 1.0 / (length * TOLERANCE**2)
    best = splat(0.0)
    for b in range(1, ANCHORS):
        for a in range(b):
            inverse = 1.0 / (offsets[a, 0] * offsets[b, 1] - offsets[a, 1] * offsets[b, 0])
            votes = splat(-2.0)
            for k in range(NEIGHBOURS):
                alpha = (offsets[k, 0] * offsets[b, 1] - offsets[k, 1] * offsets[b, 0]) * inverse
                beta = (offsets[a, 0] * offsets[k, 1] - offsets[a, 1] * offsets[k, 0]) * inverse
                error = splat(0.0)
                for column in range(2, 5):
                    miss = offsets[k, column] - alpha * offsets[a, column] - beta * offsets[b, column]
                    error += miss * miss
                votes += maximum(1.0 - error * tolerance[k], 0.0)
            best = maximum(votes, best)
    return best


@stage
def agreement(table: Matrix, chosen: Indices, curve: Indices, columns: Indices, radii: Vector, reach: float) -> Vector:
    """For each chosen row, from 0 to 6. `columns` are the two that `curve` runs through, then the other side's."""
    n = len(chosen)
    window = min(int(reach * math.sqrt(n)) + 4, MOST_WINDOW, n)
    points, votes = np.empty((5, n + 2 * window + WIDTH)), np.empty(n)
    for c in range(5):
        fill(points[c], math.nan if c < len(columns) else 0.0)
        if c < len(columns):
            source, factor = table[columns[c]], 1.0 / radii[columns[c]]
            for i in range(n):
                points[c, window + i] = source[chosen[curve[i]]] * factor
    offsets = stack_lanes(NEIGHBOURS, 5)
    for j in range(pack_count(n)):
        _nearest(points, window + j * WIDTH, window, offsets)
        best = _best_map(offsets)
        for i in range(min(WIDTH, n - j * WIDTH)):
            votes[curve[j * WIDTH + i]] = lane(best, i)
    return votes
