"""Several structures in one set of rows: find one, take its rows away, and go on until the rest is noise."""

import math
from typing import Any

import numpy as np

from sigmafree.api import pose_problem
from sigmafree.checks import require_count
from sigmafree.engine.width import MOST_NOISE
from sigmafree.fitting.pipeline import fit_problem
from sigmafree.jit.arrays import Array
from sigmafree.result import Fit

MOST_STRUCTURES = 100
NARROWER = 0.25  # Than for one structure: neighbouring ones differ by little more than their noise.
# In thresholds. A structure takes the tails of its noise with it, and one that lies mostly within the roughness of an
# earlier one is only another slice of it.
TAILS, ROUGHNESS = 1.5, 2.5
CLUTTER = 4.0  # Times the noise of the structures before it.


class _Rows:
    """Fits to some of the caller's rows, with results that cover them all."""

    def __init__(self, model: Any, arrays: tuple[Any, ...], keywords: dict[str, Any]) -> None:
        self.call = model, arrays, keywords
        self.whole, _ = pose_problem(model, arrays, dict(keywords))  # Never fitted, so it stays in the caller's units.
        self.length, self.dim = self.whole.length, self.whole.geometry.dim

    def fit(self, free: Array, **changes: Any) -> Fit:
        model, arrays, keywords = self.call
        problem, options = pose_problem(model, arrays, keywords | changes)
        problem.compact = problem.judged = True
        problem.widths = NARROWER * problem.widths[0], NARROWER * problem.widths[1]
        problem.hide(~free)
        fit = fit_problem(problem, options)
        self.extent = problem.extent * problem.unit
        return fit

    def residuals(self, model: Any) -> Array:
        return self.whole.residuals(self.whole.encode(model))


def _is_structure(fit: Fit) -> bool:
    """A planar object's motion is degenerate, but is a motion all the same."""
    return bool(fit) or (fit.model is not None and (fit.simpler is not None or fit.alternative is not None))


def _peel(rows: _Rows, most: int) -> list[Fit]:
    fits: list[Fit] = []
    free, rough = np.ones(rows.length, bool), np.zeros(rows.length, bool)
    for attempt in range(2 * MOST_STRUCTURES):
        if len(fits) == most:
            break
        fit = rows.fit(free, **{"initial": None} if attempt else {})
        if fit.model is None or not fit.inliers.any():
            break
        if fits and fit.sigma > max(MOST_NOISE * rows.extent, CLUTTER * max(other.sigma for other in fits)):
            break  # What is left is clutter, which happens to be flatter one way than the others.
        free &= fit.residuals > TAILS * fit.threshold
        if _is_structure(fit) and rough[fit.inliers].mean() < 0.5:
            fit.residuals = rows.residuals(fit.model)
            rough |= fit.residuals < ROUGHNESS * fit.threshold
            fits.append(fit)
    return fits


def _owners(fits: list[Fit], dim: int) -> Array:
    """For each row the structure under which it is likeliest, or -1."""
    owners, best = np.full(len(fits[0].residuals), -1), np.full(len(fits[0].residuals), -math.inf)
    for index, fit in enumerate(fits):
        near = np.flatnonzero(fit.residuals <= fit.threshold)
        density = -0.5 * np.square(fit.residuals[near] / fit.sigma) - dim * math.log(fit.sigma)
        won = density > best[near]
        owners[near[won]], best[near[won]] = index, density[won]
    return owners


def find_all(model: Any, *arrays: Any, max_models: int = MOST_STRUCTURES, **options: Any) -> list[Fit]:
    """Every structure that is better than chance, each with its own noise, the largest first.

    It takes what `fit` takes; budgets apply to each structure. No row is an inlier of two.
    """
    require_count(max_models, "max_models")
    rows = _Rows(model, arrays, options)
    fits = _peel(rows, max_models)
    if not fits:
        return []
    # The first structures took rows that fit later ones better.
    owners = _owners(fits, rows.dim)
    for index, fit in enumerate(fits if len(fits) > 1 else ()):
        again = rows.fit((owners == index) | (owners < 0), initial=fit.model, max_iterations=0)
        if _is_structure(again):
            again.residuals, again.iterations, again.stopped_by = (
                rows.residuals(again.model),
                fit.iterations,
                fit.stopped_by,
            )
            fits[index] = again
    owners = _owners(fits, rows.dim)
    for index, fit in enumerate(fits):
        fit.inliers, fit.data = owners == index, arrays
    return sorted((fit for fit in fits if fit.n_inliers), key=lambda fit: -fit.n_inliers)
