"""How each match between two images moves with its neighbours, as inputs for a policy.

The default prior has a quicker, rougher measure that is free to change. This one is fixed by the policy format.
"""

import math
from typing import Any

import numpy as np

from sigmafree.data.neighbours import MANY as NEIGHBOURS
from sigmafree.jit.algebra import fill
from sigmafree.jit.arrays import IndexMatrix, Matrix
from sigmafree.jit.compile import helper, inlined, stage
from sigmafree.jit.lanes import maximum, packs, splat, stack_floats, total

ANCHORS = 8  # Each pair of this many nearest neighbours proposes a linear map.
SLOTS = 16  # The neighbours, padded to whole packs.
LOOSE, TIGHT = 0.25**2, 0.08**2  # Squared misses, as shares of a neighbour's squared offset.
MAX_STRETCH = 6.0  # Of a map's squared norm over its determinant, which is 2 for a similarity.
COLUMNS = 11


@inlined
def _vote(linear: Any, x: Any, y: Any, u: Any, v: Any, inverse: Any) -> Any:
    """From 1, if the map takes (x, y) to (u, v), to 0 at a squared miss of 1 / `inverse`."""
    du, dv = u - linear[0] * x - linear[1] * y, v - linear[2] * x - linear[3] * y
    return maximum(1.0 - (du * du + dv * dv) * inverse, 0.0)


@inlined
def _votes(linear: Any, offsets: Matrix, tolerance: float) -> float:
    lanes, votes = packs(offsets), splat(0.0)
    for j in range(lanes.shape[1]):
        votes += _vote(linear, lanes[0, j], lanes[1, j], lanes[2, j], lanes[3, j], lanes[4, j] * (1.0 / tolerance))
    return float(total(votes))


@inlined
def _quotient(top: Any, bottom: Any) -> Any:
    """The 2 x 2 matrix `top` times the inverse of `bottom`."""
    scale = 1.0 / (bottom[0] * bottom[3] - bottom[1] * bottom[2])
    a, b, c, d = bottom[3] * scale, -bottom[1] * scale, -bottom[2] * scale, bottom[0] * scale
    return top[0] * a + top[1] * c, top[0] * b + top[1] * d, top[2] * a + top[3] * c, top[2] * b + top[3] * d


@inlined
def _norm_and_area(linear: Any) -> tuple[float, float]:
    a, b, c, d = linear
    return a * a + b * b + c * c + d * d, a * d - b * c


@helper
def _best_map(offsets: Matrix) -> Any:
    """The map that most neighbours follow, refitted to them; NaN if there is none."""
    x, y, u, v, inverse = offsets[0], offsets[1], offsets[2], offsets[3], offsets[4]
    best, most = (math.nan, math.nan, math.nan, math.nan), 0.0
    for b in range(1, ANCHORS):
        for a in range(b):
            linear = _quotient((u[a], u[b], v[a], v[b]), (x[a], x[b], y[a], y[b]))
            norm, area = _norm_and_area(linear)
            votes = _votes(linear, offsets, LOOSE)
            if norm < MAX_STRETCH * abs(area) and votes > most:
                best, most = linear, votes
    xx = xy = yy = ux = uy = vx = vy = 0.0
    for k in range(NEIGHBOURS):
        weight = _vote(best, x[k], y[k], u[k], v[k], inverse[k] / LOOSE)
        xx, xy, yy = xx + weight * x[k] * x[k], xy + weight * x[k] * y[k], yy + weight * y[k] * y[k]
        ux, uy = ux + weight * u[k] * x[k], uy + weight * u[k] * y[k]
        vx, vy = vx + weight * v[k] * x[k], vy + weight * v[k] * y[k]
    return _quotient((ux, uy, vx, vy), (xx, xy, xy, yy))


@helper
def _gather(points: Matrix, neighbours: IndexMatrix, row: int, offsets: Matrix) -> None:
    for k in range(NEIGHBOURS):
        for column in range(4):
            offsets[column, k] = points[column, neighbours[row, k]] - points[column, row]
        offsets[4, k] = 1.0 / (offsets[2, k] ** 2 + offsets[3, k] ** 2)


@stage
def local_motion(points: Matrix, neighbours: IndexMatrix) -> Matrix:
    """A line for each input: the votes for a row's own map, that map's shape, and its neighbours' maps' votes."""
    n, offsets = len(neighbours), stack_floats(5, SLOTS)
    out, maps = np.empty((COLUMNS, n)), np.empty((n, 5))
    for line in range(5):
        fill(offsets[line], math.nan)
    for line in range(COLUMNS):
        fill(out[line], 0.0)
    for i in range(n):
        _gather(points, neighbours, i, offsets)
        linear = _best_map(offsets)
        # Two neighbours always follow the map that they proposed.
        trust = maximum(_votes(linear, offsets, LOOSE) - 2.0, 0.0) / 4
        maps[i, 0], maps[i, 1], maps[i, 2], maps[i, 3], maps[i, 4] = linear + (trust,)
        norm, area = _norm_and_area(linear)
        if 0.0 < abs(area) < math.inf:
            sure, size = min(trust, 1.0), math.sqrt(2 * norm)
            out[0, i], out[1, i] = trust, _votes(linear, offsets, TIGHT) / 4
            out[2, i], out[3, i] = sure * math.log(abs(area)) / 2, math.log(norm / abs(area)) - 1.0
            out[4, i], out[5, i] = sure * (linear[0] + linear[3]) / size, sure * (linear[2] - linear[1]) / size
            out[6, i] = 1.0 if area < 0.0 else 0.0
    for i in range(n):
        _gather(points, neighbours, i, offsets)
        for k in range(NEIGHBOURS):
            j = neighbours[i, k]
            linear, trust = (maps[j, 0], maps[j, 1], maps[j, 2], maps[j, 3]), maps[j, 4]
            x, y, u, v, inverse = offsets[0, k], offsets[1, k], offsets[2, k], offsets[3, k], offsets[4, k]
            loose = trust * _vote(linear, x, y, u, v, inverse / LOOSE)
            out[7, i] += loose
            out[8, i] += trust * _vote(linear, x, y, u, v, inverse / TIGHT)
            out[9, i] = maximum(loose, out[9, i])
            out[10, i] += trust / NEIGHBOURS
        out[7, i], out[8, i] = math.log1p(out[7, i]), math.log1p(out[8, i])
    return out
