"""What a regression's result keeps of its rows, so that it can give intervals without them."""

import math
from typing import Any, NamedTuple

import numpy as np

from sigmafree.core.problem import Problem
from sigmafree.core.rows import at_most
from sigmafree.jit.arrays import Array, Mask, Vector
from sigmafree.verdict.noise import Noise

KNOTS, ROWS = 24, 4096  # Enough to follow noise that varies smoothly, and to measure it at each knot.


class Regression(NamedTuple):
    """Results are pickled with it."""

    parameters: int
    names: tuple[str, ...] = ()  # Of the features, then the response.
    tails: float = 0.0  # One over the degrees of freedom of the noise's t.
    scale: float = 1.0  # That t's, in sigmas.
    column: int = 0  # The feature along which the noise varies most plainly, or -1 for the response.
    knots: tuple[float, ...] = ()  # Places along it, if the noise is uneven ...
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


def regression_of(problem: Problem, noise: Noise, scales: Vector | None, inliers: Mask) -> Regression | None:
    """`scales` is each row's noise in sigmas, if it is uneven."""
    spec = problem.spec
    if not (spec.linear or spec.nonlinear):
        return None
    even = Regression(spec.kernels.dof, spec.names, noise.tails, noise.scale / noise.sigma)
    if scales is None or not inliers.any():
        return even
    rows = at_most(np.flatnonzero(inliers), ROWS)
    # The first block holds the caller's features, and the last the response, which stands for the fitted value.
    columns = [*problem.blocks[0][rows].T, problem.blocks[max(problem.blocks)][rows, 0]]
    profiles = [_profile(column.astype(float), scales[rows]) for column in columns]
    best = min(range(len(columns)), key=lambda k: profiles[k][0])
    knots, typical = (tuple(values.tolist()) for values in profiles[best][1:])
    return even._replace(column=best if best < len(columns) - 1 else -1, knots=knots, scales=typical)
