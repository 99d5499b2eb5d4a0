"""Noise that is far narrower one way than another, as in a rectified pair or a flat scan."""

import math

import numpy as np

from sigmafree.core.interfaces import Geometry, Rows
from sigmafree.core.loss import LEAST_SQUARES
from sigmafree.core.rows import at_most, copied, subset
from sigmafree.jit.arrays import Indices, Matrix, Vector
from sigmafree.jit.compile import shared_stage, stage
from sigmafree.jit.eigen import diagonalise
from sigmafree.jit.sorting import select
from sigmafree.verdict.candidate import AnyCandidate, Candidate
from sigmafree.verdict.covariance import linearised
from sigmafree.verdict.field import ROBUST_TAILS
from sigmafree.verdict.noise import MAX_CUT, SHOWS_TAILS

MAX_RATIO = 4.0  # Of the axes' sigmas. Up to it, a t describes the residuals' lengths well enough.


@stage
def standardised_errors(geometry: Geometry, rows: Rows, model: Vector) -> Matrix:
    """Signed, one component to a line, with the rows' padding."""
    errors = linearised(geometry, rows, model, LEAST_SQUARES)[0][0]
    for k in range(geometry.dim):
        for i in range(rows.length):
            errors[k, i] *= math.sqrt(rows.precisions[i])
    return errors


def signed_residuals(candidate: Candidate, rows: Indices) -> Matrix:
    """The rows' standardised residuals, one component to a line."""
    geometry, part = candidate.data.geometry, subset(candidate.rows, rows)
    return standardised_errors.run(geometry, part, candidate.vector)[: geometry.dim, : len(rows)]


def with_own_axes(candidate: Candidate, rows: Indices, least: float) -> tuple[Candidate, float]:
    """With its own variance along each axis, of `least` or more, for these rows. Also the smallest of them."""
    residuals = signed_residuals(candidate, rows)
    own = residuals[:, candidate.inliers[rows]]
    variances, axes = np.linalg.eigh(own @ own.T / max(own.shape[1], 1))
    variances, squares = np.maximum(variances, least), candidate.squares.copy()
    typical = math.exp(np.log(variances).mean())
    squares[rows] = typical / variances @ np.square(axes.T @ residuals)
    noise = candidate.noise._replace(scale=math.sqrt(typical * (1 - ROBUST_TAILS)), tails=ROBUST_TAILS)
    return candidate._replace(noise=noise, squares=squares), variances[0]


@stage
def _outer_spreads(geometry: Geometry, rows: Rows, model: Vector, near: Indices) -> tuple[float, float]:
    """What two thirds of these rows' residuals lie within, along their narrowest axis and along their widest."""
    errors, dim, n = standardised_errors(geometry, copied(rows, near), model), geometry.dim, len(near)
    moments, along = np.zeros((dim, dim)), np.zeros((2, n))
    for i in range(n):
        square = 1e-300
        for a in range(dim):
            square += errors[a, i] ** 2
        for a in range(dim):
            for b in range(dim):
                moments[a, b] += errors[a, i] * errors[b, i] / square  # So that outliers count for little.
    axes = diagonalise(moments)
    for k in range(2):
        for i in range(n):
            for a in range(dim):
                along[k, i] += axes[k * (dim - 1), a] * errors[a, i]
            along[k, i] = abs(along[k, i])
    return select(along[0], n * 2 // 3), select(along[1], n * 2 // 3)


@shared_stage
def hiding_step(candidate: AnyCandidate) -> float:
    """If the rows around it are lopsided: a rounding that is coarse enough to hide their narrow axis. Otherwise 0."""
    near, geometry = (candidate.squares < (MAX_CUT * candidate.noise.cut) ** 2).nonzero()[0], candidate.data.geometry
    if len(near) < 2 * geometry.dof:
        return 0.0
    narrow, wide = _outer_spreads(geometry, candidate.rows, candidate.vector, at_most(near, SHOWS_TAILS).copy())
    # About a sigma of each. With a step of only that, the outer rows of a few still pass for a background.
    return 1.5 * wide if wide > MAX_RATIO * narrow else 0.0
