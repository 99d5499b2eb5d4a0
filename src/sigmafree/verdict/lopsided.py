"""Noise that is far narrower one way than another, as in a rectified pair or a flat scan."""

import math

import numpy as np

from sigmafree.core.loss import LEAST_SQUARES
from sigmafree.core.rows import subset
from sigmafree.jit.arrays import Indices, Matrix
from sigmafree.verdict.candidate import Candidate
from sigmafree.verdict.covariance import linearised
from sigmafree.verdict.field import ROBUST_TAILS
from sigmafree.verdict.noise import MAX_CUT, SHOWS_TAILS

MAX_RATIO = 4.0  # Of the axes' sigmas. Up to it, a t describes the residuals' lengths well enough.


def signed_residuals(candidate: Candidate, rows: Indices) -> Matrix:
    """The rows' standardised residuals, one component to a line."""
    geometry, part = candidate.data.geometry, subset(candidate.rows, rows)
    terms = linearised.run(geometry, part, candidate.vector, LEAST_SQUARES)[0]
    return terms[0, : geometry.dim, : len(rows)] * np.sqrt(part.precisions[: len(rows)])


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


def hiding_step(candidate: Candidate) -> float:
    """If the rows around it are lopsided: a rounding that is coarse enough to hide their narrow axis. Otherwise 0."""
    near = np.flatnonzero(candidate.squares < (MAX_CUT * candidate.noise.cut) ** 2)
    if len(near) < 2 * candidate.data.geometry.dof:
        return 0.0
    residuals = signed_residuals(candidate, near[:: len(near) // SHOWS_TAILS + 1])
    directions = residuals / np.sqrt(np.square(residuals).sum(0) + 1e-300)  # So that outliers count for little.
    spreads = np.sort(np.abs(np.linalg.eigh(directions @ directions.T)[1].T @ residuals))
    narrow, *_, wide = spreads[:, spreads.shape[1] * 2 // 3]
    # About a sigma of each. With a step of only that, the outer rows of a few still pass for a background.
    return 1.5 * float(wide) if wide > MAX_RATIO * narrow else 0.0
