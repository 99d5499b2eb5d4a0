"""Rows that the model misses smoothly: a board through a lens, an oval part, a function that is only nearly right.

The model can then touch them closely in a few stretches, which look like a tight structure. But a polynomial in the
rows' places predicts the residuals of all of them, and those of the stretches better than the model does (the test of
Ramsey 1969). Outliers, a second structure and a bend beyond a straight part allow no such thing.
"""

import math

import numpy as np

from sigmafree.core.loss import LEAST_SQUARES
from sigmafree.core.rows import at_most, subset
from sigmafree.engine.polish import STEPS, refined
from sigmafree.fitting.doubts import FEW, may_miss_smoothly, reach_of_misfit
from sigmafree.fitting.search import polished
from sigmafree.fitting.task import Task
from sigmafree.jit.arrays import Matrix, Vector
from sigmafree.verdict.candidate import CORE_SIGMAS, Candidate
from sigmafree.verdict.trends import RANK, errors_of, feet, polynomials

ROWS = 160
DEGREES = 8, 6, 4  # For places of one, two and three columns: up to 35 terms.
BETTER = 2.5  # In a typical square. A straight part before a gentle bend gains up to about 2, and more on few rows.
GAIN = 0.05  # Of the rows: half of those that `may_miss_smoothly` finds left out, as the rest may be outliers.


def _surprises(terms: Matrix, errors: Matrix) -> Vector:
    """Each row's squared distance from the polynomial through the others, in the units of its own noise."""
    kept = np.ones(len(terms), bool)
    for _ in range(6):  # A few true outliers may lie among them.
        pulls = np.linalg.solve(terms[kept].T @ terms[kept] + RANK**2 * np.eye(terms.shape[1]), terms.T)
        leverage = (terms * pulls.T).sum(1)
        squares = np.square(errors - errors[:, kept] @ terms[kept] @ pulls).sum(0)
        squares[kept] /= np.maximum(1 - leverage[kept], RANK**2)
        before, kept = kept, squares <= CORE_SIGMAS**2 * np.median(squares[kept]) * np.where(kept, 1, 1 + leverage)
        if (kept == before).all():
            break
    return squares


@np.errstate(all="ignore")
def whole_of(task: Task, best: Candidate) -> Candidate | None:
    """Least squares on all the rows near it, if its inliers are only where it touches them."""
    data, geometry = best.data, best.data.geometry
    if not may_miss_smoothly(best):
        return None
    squares = data.squares(best.vector)
    rows = at_most(np.flatnonzero(squares < (3 * reach_of_misfit(best)) ** 2), ROWS)
    errors, inliers = errors_of(best, rows), best.inliers[rows]
    places = feet(best, rows)
    if (
        not (inliers.any() and np.isfinite(places).all())
        or (terms := polynomials(places, DEGREES[len(places) - 1])) is None
    ):
        return None
    surprises, own = _surprises(terms, errors), squares[rows][inliers]
    explained = surprises < CORE_SIGMAS**2 * own.mean()
    better = BETTER * (1 + FEW / 2 / len(own)) * np.median(surprises[inliers]) < np.median(own)
    if not (better and len(own) < (1 - GAIN) * explained.sum()):
        return None
    smooth = rows[explained]
    vector = refined(geometry, subset(data.rows, smooth), best.vector, LEAST_SQUARES, STEPS)
    squares = data.squares(vector)[smooth] * data.rows.precisions[smooth]
    sigma = math.sqrt(max(squares.mean() / geometry.dim, squares.max() / CORE_SIGMAS**2))
    # The misfit is no noise, and its smallest values would pass for a core again. So it counts as rounding does.
    return polished(task, data, vector, sigma, step=sigma * math.sqrt(12))
