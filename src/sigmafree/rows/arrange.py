"""Weighing the working set, and putting its likeliest inliers first, where the screen looks."""

import numpy as np

from sigmafree.engine.interfaces import Rows
from sigmafree.engine.subsets import spare_rows, take
from sigmafree.jit.algebra import fill
from sigmafree.jit.arrays import IndexMatrix, Indices, Matrix, Vector
from sigmafree.jit.compile import helper, stage
from sigmafree.jit.lanes import float_bits, maximum, minimum
from sigmafree.jit.sorting import sort_by_byte


@helper
def _share(priors: Vector, points: Indices, totals: Vector, shares: Vector) -> None:
    """Rows that share a point split one vote in proportion to their priors."""
    fill(totals, 0.0)
    for i in range(len(points)):
        totals[points[i]] += priors[i]
    for i in range(len(points)):
        shares[i] = minimum(priors[i] / totals[points[i]], shares[i])


@stage
def arrange(
    table: Matrix, chosen: Indices, counts: Vector, points: IndexMatrix, priors: Vector, sure: int, least: float
) -> tuple[Matrix, Vector, Vector, IndexMatrix, Indices, Vector]:
    """The rows' values, weights, counts and points in their new order, that order, and their masses for sampling.

    Weights are scaled so that the first `sure` rows count in full, and no prior takes a weight under `least`.
    """
    n = len(chosen)
    masses, scratch = np.empty(n), np.empty(n)
    keys, order, source = np.empty(n, np.int64), np.empty(n, np.int64), np.empty(n, np.int64)
    fill(masses, 1.0)
    for side in range(len(points)):
        _share(priors, points[side], scratch, masses)
    for i in range(n):
        scratch[i] = masses[i]
        masses[i] *= priors[i]
        # Odds, sixteen steps to each doubling, so that the top rows keep their order too.
        odds = masses[i] / (1.001 - masses[i])
        keys[i], source[i] = min((float_bits(1024.0) - float_bits(odds)) * 3 >> 50, 255), i
    sort_by_byte(keys, 0, source, order)
    for i in range(n):
        source[i] = chosen[order[i]]

    rows = spare_rows(len(table), n)
    take(Rows(table, table[0], n), source, rows)
    ordered_counts, ordered_masses = np.empty(len(rows.weights)), np.empty(n)
    ordered_points = np.empty((len(points), n), np.int64)
    fill(ordered_counts, 0.0)
    top = priors[order[min(sure, n) - 1]]
    for i in range(n):
        trust = minimum(priors[order[i]] / top, 1.0)
        rows.weights[i] = scratch[order[i]] * (least + (1.0 - least) * trust)
        ordered_counts[i], ordered_masses[i] = counts[order[i]], maximum(masses[order[i]], 1e-9)
        for side in range(len(points)):
            ordered_points[side, i] = points[side, order[i]]
    return rows.values, rows.weights, ordered_counts, ordered_points, order, ordered_masses
