"""What a regression's result keeps of its rows, so that it can give intervals without them."""

import math
from typing import Any, NamedTuple

import numpy as np

from sigmafree.core.problem import Problem
from sigmafree.core.rows import at_most
from sigmafree.jit.arrays import Array, Mask, Matrix, Vector
from sigmafree.jit.compile import stage
from sigmafree.verdict.noise import Noise

KNOTS, ROWS = 24, 4096  # Enough to follow noise that varies smoothly, and to measure it at each knot.
STRETCHES = 8  # On each side of a column's mean, out to two standard deviations.
UNEVEN = 3.0  # The odds that noise is uneven. Even noise's intervals are then up to 3% wider from 15 rows on.
TREND = 0.5  # A usual change in the noise's log, for one standard deviation of a column: six times from end to end.


class Regression(NamedTuple):
    """Results are pickled with it."""

    parameters: int
    names: tuple[str, ...] = ()  # Of the features, then the response.
    tails: float = 0.0  # One over the degrees of freedom of the noise's t.
    scale: float = 1.0  # That t's, in sigmas.
    column: int = 0  # The feature along which the noise varies most plainly, or -1 for the response.
    knots: tuple[float, ...] = ()  # Places along it ...
    scales: tuple[float, ...] = ()  # ... and the noise at each, in sigmas.

    @classmethod
    def from_dict(cls, values: dict[str, Any]) -> "Regression":
        lists: dict[str, Any] = {name: tuple(values[name]) for name in ("names", "knots", "scales")}
        return cls(**values | lists)

    def scales_at(self, features: Array, fitted: Vector) -> Vector:
        if not self.knots:
            return np.ones(len(fitted))
        return np.interp(fitted if self.column < 0 else features[:, self.column], self.knots, self.scales)


def _profile(along: Vector, scales: Vector) -> tuple[float, Vector, Vector]:
    """How badly the scales follow one column; and their root mean square in stretches of it."""
    order, count = along.argsort(), min(KNOTS, len(along) // 3 + 1)
    levels = np.unique(along)
    if len(levels) <= KNOTS:
        stretch = np.searchsorted(levels, along)
    else:  # The stretches are shorter at the ends, beyond which the noise is held.
        stretch = np.empty(len(along), np.int64)
        shares = np.arccos(1 - 2 * (np.arange(len(along)) + 0.5) / len(along)) / math.pi
        stretch[order] = np.unique((shares * count).astype(np.int64), return_inverse=True)[1]
    sizes = np.bincount(stretch)
    knots, typical = np.bincount(stretch, along) / sizes, np.sqrt(np.bincount(stretch, scales**2) / sizes)
    return float(np.abs(np.log(np.interp(along, knots, typical) / scales)).sum()), knots, typical


@stage
def _likely_trend(columns: Matrix, squares: Vector, freedom: float) -> tuple[int, Vector, Vector]:
    """The column along which the squares change most; places along it; and the noise to expect at each.

    The log of the noise is linear in that column. Its slope is averaged over its posterior, which may well be 0.
    """
    n, column, clearest, middle, spread = len(squares), 0, -1.0, 0.0, 0.0
    for c in range(len(columns)):
        mean = variance = product = 0.0
        for i in range(n):
            mean += columns[c, i] / n
        for i in range(n):
            variance, product = variance + (columns[c, i] - mean) ** 2, product + (columns[c, i] - mean) * squares[i]
        if 0.0 < variance < math.inf and product * product / variance > clearest:
            column, clearest, middle, spread = c, product * product / variance, mean, math.sqrt(variance / n)
    sums, centre = np.zeros(2 * STRETCHES + 1), 0.0
    for i in range(n if spread else 0):
        place = min(max(round((columns[column, i] - middle) / spread * STRETCHES / 2), -STRETCHES), STRETCHES)
        sums[place + STRETCHES] += squares[i]
        centre += place * 2 / STRETCHES / n
    knots, variances, even, total = np.empty(len(sums)), np.empty(len(sums)), 0.0, 1.0
    for k in range(len(sums)):
        knots[k], variances[k], even = middle + spread * (k * 2 / STRETCHES - 2), 1.0, even + sums[k]
    if not even > 0.0:
        return 0, knots[:0], variances[:0]
    for step in range(-12, 13):
        slope, left = step * TREND / 4, 0.0
        for k in range(len(sums)):
            left += sums[k] / even * math.exp(-2 * slope * (k * 2 / STRETCHES - 2 - centre))
        prior = 0.25 * UNEVEN / math.sqrt(2 * math.pi) / max(len(columns) - 1, 1)
        weight = prior * math.exp(min(-0.5 * ((slope / TREND) ** 2 + freedom * math.log(left)), 600.0))
        total += weight
        for k in range(len(sums)):
            variances[k] += weight * left * math.exp(2 * slope * (k * 2 / STRETCHES - 2 - centre))
    for k in range(len(sums)):
        variances[k] = math.sqrt(variances[k] / total)
    return column, knots, variances


def regression_of(
    problem: Problem, noise: Noise, scales: Vector | None, inliers: Mask, residuals: Vector
) -> Regression | None:
    """`scales` is each row's noise in sigmas, if it is known to be uneven. Too few rows to prove that can still make
    it likely, which a new row's interval must allow for."""
    spec = problem.spec
    if not (spec.linear or spec.nonlinear):
        return None
    even = Regression(spec.kernels.dof, spec.names, noise.tails, noise.scale / noise.sigma)
    if not len(rows := at_most(inliers.nonzero()[0], ROWS)):
        return even
    # The first block holds the caller's features, and the last the response, which stands for the fitted value.
    columns = np.empty((problem.blocks[0].shape[1] + 1, len(rows)))
    columns[:-1], columns[-1] = problem.blocks[0][rows].T, problem.blocks[max(problem.blocks)][rows, 0]
    sizes = residuals[rows] if scales is None else residuals[rows] / scales[rows]
    squares = np.square(sizes / (sizes.max() or 1.0))
    freedom = max(len(rows) - spec.kernels.dof, 0) / (1 + 4 * noise.tails)  # Long tails make the squares vary more.
    if scales is None:
        best, knots, typical = _likely_trend.run(columns, squares, freedom)
    else:
        profiles = [_profile(column, scales[rows]) for column in columns]
        best = min(range(len(columns)), key=lambda k: profiles[k][0])
        knots, typical = profiles[best][1:]
        if problem.noise is None and len((trend := _likely_trend.run(columns[best : best + 1], squares, freedom))[1]):
            typical = typical * np.interp(knots, *trend[1:])
    column = best if best < len(columns) - 1 else -1
    return even._replace(column=column, knots=tuple(knots.tolist()), scales=tuple(typical.tolist()))
