"""Errors that neighbours share. Each function gives what they add to the covariance of the rows' summed pulls."""

import math

import numpy as np

from sigmafree.jit.arrays import Array, Indices, Matrix, Vector

BLOCK_SPLITS, MIN_BLOCK = (5, 7), 2  # 32 blocks show errors that reach far, and 128 show weak ones that do not.
SHARED = 2.5  # Standard deviations by which neighbours must be more alike than independent rows would be.


def _blocks(places: Array, rows: Indices, splits: int) -> list[Indices]:
    """The rows, halved again and again across their widest column."""
    if not splits:
        return [rows]
    order = rows[places[places[:, rows].var(1).argmax(), rows].argsort()]
    return [block for half in np.array_split(order, 2) for block in _blocks(places, half, splits - 1)]


def by_blocks(pulls: Array, places: Array, dim: int, clear: float) -> Array:
    """What the pulls' covariance gains when they are summed by blocks (Liang and Zeger 1986), if it clearly does."""
    alone, count = pulls @ pulls.T, pulls.shape[1]
    strengths, directions = np.linalg.eigh(alone)
    whiten = directions / np.sqrt(np.maximum(strengths, 1e-12 * strengths[-1]) + 1e-300)
    for splits in BLOCK_SPLITS:
        if count >= MIN_BLOCK << splits and dim << splits > 2 * len(pulls):
            blocks = [whiten.T @ pulls[:, block] for block in _blocks(places, np.arange(count), splits)]
            sums, kept = np.array([block.sum(1) for block in blocks]), 1 - len(pulls) / (dim << splits)
            excess, axes = np.linalg.eigh(sums.T @ sums / kept - np.eye(len(pulls)))
            if excess.sum() * kept > clear * math.sqrt(2 * sum(np.square(block @ block.T).sum() for block in blocks)):
                root = alone @ whiten @ axes
                return (root * np.maximum(excess, 0) * (1 + 4 / len(blocks))) @ root.T
    return np.zeros_like(alone)


def _smoothed(lines: Matrix, correlation: float) -> Matrix:
    """For each entry, the sum of those before it, each times the correlation to the power of its distance."""
    sums, shift, factor = np.zeros_like(lines), 1, correlation
    sums[:, 1:] = correlation * lines[:, :-1]
    while shift < lines.shape[1]:
        sums[:, shift:] += factor * sums[:, :-shift]
        shift, factor = 2 * shift, factor * factor
    return sums


def serial_correlation(errors: Vector, features: Array) -> tuple[float, Indices]:
    """Of each error with the last, along the feature that shows the most; and the rows in that order."""
    orders = features.argsort(1, kind="stable")
    products = (errors[orders[:, 1:]] * errors[orders[:, :-1]]).sum(1) / (errors @ errors + 1e-300)
    return products.max(), orders[products.argmax()]


def in_series(slopes: Matrix, errors: Vector, features: Array, clear: float) -> Array:
    """For a regression whose errors each follow the last along one feature, as in a time series. The blocks of a short
    one are too short to show that. `slopes` are orthonormal, and each row's pull is its slopes times its error."""
    count, size = len(errors), len(slopes)
    seen, order = serial_correlation(errors, features)
    if count < 4 * size or not seen * math.sqrt(count) + 1 / math.sqrt(count) > clear + math.log10(len(features)) / 2:
        return np.zeros((size, size))
    # The fit takes up the slowest part of the errors, which hides some correlation (Kendall 1954) and some variance.
    correlation = min(seen + (size + 1 + (size + 2) * seen) / count, 1 - 2 * size / count)
    gain = _smoothed(slopes[:, order], correlation) @ slopes[:, order].T
    return (gain + gain.T) * (errors @ errors) / max(count - size - 2 * np.trace(gain), count / 4)
