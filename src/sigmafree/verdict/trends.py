"""Residuals as polynomials in the rows' places: what a lens, a drift or a bend leaves."""

import math
from itertools import combinations_with_replacement

import numpy as np

from sigmafree.core.loss import LEAST_SQUARES
from sigmafree.core.rows import subset
from sigmafree.jit.arrays import Indices, Mask, Matrix
from sigmafree.verdict.candidate import Candidate
from sigmafree.verdict.covariance import NUDGE, linearised

RANK = 1e-4  # Of the largest singular value. On a shape, some terms repeat others.
CUBIC = 3  # The degree of a lens's error. Higher ones follow a step too.


def errors_of(best: Candidate, rows: Indices, column: int = 0, step: float = 0.0) -> Matrix:
    geometry, part = best.data.geometry, subset(best.data.rows, rows)
    part.values[column] += step
    return linearised.run(geometry, part, best.vector, LEAST_SQUARES)[0][0, : geometry.dim, : len(rows)]


def feet(best: Candidate, rows: Indices) -> Matrix:
    """Places from -1 to 1. A shape's rows stand at their feet on it, or they would give their residuals away."""
    data = best.data
    places = data.rows.values[slice(*data.facts.place), rows]
    if len(data.spec.sides) == 1:
        errors = errors_of(best, rows)
        for column, line in enumerate(places):
            line -= ((errors_of(best, rows, column, NUDGE) - errors) * errors).sum(0) / NUDGE
    places -= (places.min(1, keepdims=True) + places.max(1, keepdims=True)) / 2
    return places / (np.abs(places).max() + 1e-300)


def polynomials(places: Matrix, most: int) -> Matrix | None:
    """An orthonormal basis of the polynomials of the highest degree, up to `most`, that leaves half the rows spare."""
    factors = np.vstack((np.ones(places.shape[1]), places))
    for degree in range(most, 1, -1):
        powers = factors[np.array(list(combinations_with_replacement(range(len(factors)), degree)))].prod(1)
        _, strengths, basis = np.linalg.svd(powers, full_matrices=False)
        if 2 * (rank := np.count_nonzero(strengths > RANK * strengths[0])) <= places.shape[1]:
            return basis[:rank].T
    return None


@np.errstate(all="ignore")
def abruptness(best: Candidate, rows: Indices, beyond: Mask) -> float:
    """The chi-square of a step to the rows `beyond`, beside a smooth trend; infinite if no trend can be fitted."""
    places = feet(best, rows)
    if len(places) > 3 or not np.isfinite(places).all() or (terms := polynomials(places, CUBIC)) is None:
        return math.inf
    roots, stepped = np.sqrt(best.data.rows.precisions[rows])[:, None], np.c_[terms, beyond[rows]]
    errors = roots * errors_of(best, rows).T
    smooth, abrupt = (
        np.square(errors - roots * basis @ np.linalg.lstsq(roots * basis, errors)[0]).sum()
        for basis in (terms, stepped)
    )
    return float((len(rows) - stepped.shape[1]) * errors.shape[1] * np.log(smooth / abrupt))
