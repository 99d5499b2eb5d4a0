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
    packs,
    splat,
    stack_lanes,
    tagged,
    where,
    with_lane,
)
from sigmafree.jit.tune import T

NEIGHBOURS, ANCHORS = 8, 5  # Each pair of the nearest `ANCHORS` proposes a map; the other neighbours check it.
FAR = 1e30


@inlined
def _gap(points: Matrix, column: int, row: int, other: int) -> Lanes:
    return packs(points[column, other:])[0] - packs(points[column, row:])[0]


@helper
def _nearest(points: Matrix, row: int, window: int, offsets: Any) -> None:
    """The offsets to the neighbours of eight rows, nearest first, by their distance on both sides together."""
    nearest = stack_lanes(NEIGHBOURS)
    fill(nearest, tagged(splat(FAR), window))
    for tag in range(2 * window + 1):
        other = row - window + tag
        first = _gap(points, 0, row, other) * _gap(points, 0, row, other)
        first += _gap(points, 1, row, other) * _gap(points, 1, row, other)
        second = splat(0.0)
        for column in range(2, 5):
            second += _gap(points, column, row, other) * _gap(points, column, row, other)
        # A match that shares a point with this one, or nearly, is no witness.
        key = tagged(where(minimum(first, second) > T(40, 1e-5), first + second, 2 * FAR), tag)
        for k in range(NEIGHBOURS):
            nearest[k], key = minimum(key, nearest[k]), maximum(key, nearest[k])
    for k in range(NEIGHBOURS):
        for column in range(5):
            values = splat(0.0)
            for i in range(WIDTH):
                other = row + i - window + (float_bits(lane(nearest[k], i)) & (TAGS - 1))
                values = with_lane(values, i, points[column, other])
            offsets[k, column] = values - packs(points[column, row:])[0]


@helper
def _best_map(offsets: Any) -> Lanes:
    """The most neighbours, counted softly, that follow one affine map through two others."""
    tolerance = stack_lanes(NEIGHBOURS)
    for k in range(NEIGHBOURS):
        length = offsets[k, 2] * offsets[k, 2] + offsets[k, 3] * offsets[k, 3] + offsets[k, 4] * offsets[k, 4]
        tolerance[k] = 1.0 / (length * T(41, 0.33) ** 2)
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
def agreement(table: Matrix, chosen: Indices, curve: Indices, columns: Indices, radii: Vector) -> Vector:
    """For each chosen row, from 0 to 6. `columns` are an image's two, along which `curve` runs, and the other side's."""
    n = len(chosen)
    # Along the curve, a window of this size holds a few true matches even when they are rare.
    window = min(int(T(42, 1.5) * math.sqrt(n)) + 4, int(T(43, 96)), n)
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
