"""A dense part of the rows, far smaller than their whole spread: near-repeats, or a structure among far outliers."""

import math

import numpy as np

from sigmafree.data.working_set import AnyData
from sigmafree.jit.algebra import fill
from sigmafree.jit.arrays import IndexMatrix, Indices, Matrix, Vector
from sigmafree.jit.compile import helper, shared_stage, stage
from sigmafree.jit.lanes import WIDTH, lane, maximum, packs, splat, where
from sigmafree.jit.sorting import select

PROBES, CENTRES = 128, 32  # A part with a fifth of the rows is missed once in 100.
SMALL = 1 / 20  # Of the outer radius. A larger part is within the score's sight.
MIN_SHARE = 0.12


@helper
def _densest(probes: Matrix, first: int, stop: int, count: int) -> int:
    """The probe with the most others within 1, if they are many and few more lie within 3; or -1."""
    lanes, best, most = packs(probes), -1, maximum(MIN_SHARE * count, 4.0)
    for j in range(min(CENTRES, count) // WIDTH):
        near = around = splat(0.0)
        for i in range(count):
            square = splat(0.0)
            for c in range(first, stop):
                gap = lanes[c, j] - probes[c, i]
                square += gap * gap
            near += where(square < 1.0, 1.0, 0.0)
            around += where(square < 9.0, 1.0, 0.0)
        # Rows spread along one column would give twice as many in the ring as within it.
        excess = where(near > 0.6 * around, near - 0.5 * (around - near), 0.0)
        for k in range(WIDTH):
            if lane(excess, k) > most:
                best, most = j * WIDTH + k, lane(excess, k)
    return best


@stage
def _dense_rows(values: Matrix, n: int, sides: IndexMatrix, own: int, centre: Vector) -> tuple[Indices, bool]:
    count, rows = min(n, PROBES), np.empty(n, np.int64)
    probes, factors, squares = np.empty((len(values), PROBES)), np.empty(len(values)), np.empty(count)
    fill(factors, 0.0)
    for side in range(len(sides)):
        fill(squares, 0.0)
        for c in range(sides[side, 0], sides[side, 1]):
            for i in range(count):
                squares[i] += (values[c, i * n // count] - centre[c]) ** 2
        outer = math.sqrt(select(squares, count * 7 // 8))
        fill(factors[sides[side, 0] : sides[side, 1]], 1.0 / (SMALL * outer) if outer > 0.0 else 0.0)
    for c in range(len(values)):
        for i in range(count):
            # The rows are in order of their priors, so the centres must be spread through them too.
            probes[c, i] = values[c, (i * 149 % count) * n // count] * factors[c]
    for first, stop in ((0, len(values)), (sides[own, 0], sides[own, 1])):
        best, found = _densest(probes, first, stop, count), 0
        for i in range(n if best >= 0 else 0):
            square = 0.0
            for c in range(first, stop):
                square += (values[c, i] * factors[c] - probes[c, best]) ** 2
            rows[found] = i
            found += square < 4.0
        if 0 < found < n:
            return rows[:found], stop - first == len(values)
    return rows[:0], False


@shared_stage
def dense_rows(data: AnyData) -> tuple[Indices, bool]:
    """Those that lie close together, usually none; and whether they do in all columns, or only on one side."""
    return _dense_rows(
        data.rows.values, data.rows.length, data.facts.sides, data.facts.residual_side, data.frame.centre
    )
