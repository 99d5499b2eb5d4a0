"""A curve has many optima, and a wrong one can hold every row. So a clean sample is no reason to stop by itself."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from sigmafree.core.interfaces import Rows
from sigmafree.core.loss import Loss, penalise
from sigmafree.data.working_set import Data
from sigmafree.engine.driver import SearchResult
from sigmafree.engine.polish import MAX_ROUNDS
from sigmafree.fitting.comparison import Finding
from sigmafree.fitting.constraints import allows
from sigmafree.fitting.counted import with_all_counts
from sigmafree.jit.arrays import IndexMatrix, Vector
from sigmafree.jit.compile import helper, stage
from sigmafree.jit.lanes import maximum, minimum
from sigmafree.jit.sorting import select
from sigmafree.verdict.candidate import Candidate
from sigmafree.verdict.flats import Flat
from sigmafree.verdict.noise import RISE

WEAK = 0.25  # Of the response's extent. With so much noise, the fit may be of nothing.
ENOUGH = 20  # Rows for each parameter. With fewer, a wrong optimum can leave no pattern.
SHAPING = 0.2  # If fewer of the inliers shape the curve, as for a narrow peak, a clean sample rarely holds three.
SMALL = 0.5  # The inliers' mean value, over that of all the rows.
TOGETHER = 2.0  # Standard deviations by which outliers keep company, if they are not scattered.
NO_ORDERS = np.empty((0, 0), np.int64)
SOME = 1 / 64  # Of the budget, where the fit is probably right.


class Pattern(NamedTuple):
    """The first three are by how many standard deviations neighbours are alike."""

    inliers: float  # In their errors, among the inliers.
    everyone: float  # In their errors, among all the rows.
    sizes: float  # In being outliers at all.
    shaping: float  # The share of the inliers that lie clear of the curve's usual level, and so give it its shape.


@helper
def _alike(series: Vector) -> float:
    mean = product = spread = 0.0
    for value in series:
        mean += value / len(series)
    for i in range(1, len(series)):
        pair = (series[i] - mean) * (series[i - 1] - mean)
        product, spread = product + pair, spread + pair * pair
    return product / math.sqrt(spread) if spread > 1e-9 else 0.0


@stage
def _pattern(fitted: Vector, rows: Rows, orders: IndexMatrix, cut: float) -> tuple[float, float, float, float]:
    series, y = np.empty((3, rows.length)), rows.values[len(rows.values) - 1]
    inliers = everyone = sizes = 0.0
    for column in range(len(orders)):
        count = 0
        for place in range(rows.length):
            i = orders[column, place]
            error = maximum(minimum((fitted[i] - y[i]) * math.sqrt(rows.precisions[i]) / cut, 1.0), -1.0)
            series[0, count], series[1, place], series[2, place] = error, error, abs(error)
            count += abs(error) < 1.0
        inliers = maximum(_alike(series[0, :count]), inliers)
        everyone, sizes = maximum(_alike(series[1]), everyone), maximum(_alike(series[2]), sizes)
    count = shaping = 0
    for i in range(rows.length):
        series[0, count] = fitted[i]
        count += (fitted[i] - y[i]) ** 2 * rows.precisions[i] < cut * cut
    level = select(series[0, :count], count // 2) if count else 0.0
    for i in range(count):
        shaping += abs(series[0, i] - level) > cut
    return inliers, everyone, sizes, shaping / max(count, 1)


def _pattern_of(data: Data, vector: Vector, cut: float) -> Pattern:
    """Along whichever variable shows it most."""
    values, cut = data.rows.values, max(cut, 1e3 * data.frame.resolution)
    along = values[slice(*data.spec.place_columns)]
    if data.spec.nonlinear:
        fitted = data.spec.nonlinear.predict(vector, values)
    else:  # Noise may follow a regression's value, which no one feature shows.
        along = np.concatenate((along, (fitted := vector[:-1] @ values[:-1] + vector[-1])[None]))
    return Pattern(*_pattern.run(fitted, data.rows, along[:, : data.length].argsort(), cut))


def doubt(data: Data, found: SearchResult) -> float:
    """The share of the budget that is worth spending, with this as the best so far.

    The right optimum leaves its inliers no pattern. Outliers in a run may be a fault, or a peak that it has missed.
    """
    if found.vector is None or found.evaluation.scale > WEAK * data.frame.extent:
        return 1.0
    pattern = _pattern_of(data, found.vector, found.evaluation.cut)
    if pattern.inliers > RISE:
        return 1.0
    if pattern.shaping < SHAPING:
        return min(2 * SOME * (SHAPING / (pattern.shaping + 1e-9)) ** 3, 1.0)
    # Scattered outliers also share their signs, as they lie below a curve where it is high.
    in_a_run = pattern.everyone > RISE and pattern.sizes > TOGETHER
    return SOME if in_a_run or data.length < ENOUGH * data.geometry.dof else 0.0


def plain_optimum(data: Data) -> Vector:
    """Least squares on all the rows from the caller's start: about what `curve_fit` would give."""
    assert data.spec.nonlinear is not None
    rows = data.rows
    return data.spec.nonlinear.converge(data.spec.nonlinear.start, rows.values, rows.weights * rows.precisions, False)[
        0
    ]


def has_no_noisier_part(candidate: Candidate) -> bool:
    """Whether its outliers lie anywhere along it, or else in runs to one side. Noise would lie on both."""
    pattern = _pattern_of(candidate.data, candidate.vector, candidate.noise.cut)
    return pattern.sizes < max(TOGETHER, pattern.everyone * 1.3)


def shaping_count(candidate: Candidate) -> float:
    """How many of its inliers lie clear of the curve's usual level."""
    data, cut = candidate.data, candidate.noise.cut
    assert data.spec.nonlinear is not None
    fitted = data.spec.nonlinear.predict(candidate.vector, data.rows.values)
    return _pattern.run(fitted, candidate.rows, NO_ORDERS, cut)[3] * candidate.size


def holds_only_small_values(candidate: Candidate) -> bool:
    """As a curve does that has met noise in proportion to its value. Its own error then puts the rest to one side."""
    frame = candidate.data.frame
    heights = np.abs(candidate.rows.values[-1, : candidate.data.length] + frame.shift[-1] / frame.scale[-1])
    if heights @ candidate.inliers * len(heights) < SMALL * heights.sum() * candidate.size:
        return True
    # Or its outliers lie where it is high, and nearer to it than to zero.
    left = ~candidate.inliers
    near = left & (candidate.squares < (SMALL * heights) ** 2 * candidate.rows.precisions[: len(heights)])
    count = np.count_nonzero(near)
    most = bool(2 * count >= len(heights) - candidate.size)
    return most and bool(heights @ candidate.inliers * count < SMALL**2 * (heights @ near) * candidate.size)


@stage
def _weights(squares: Vector, priors: Vector, precisions: Vector, counts: Vector, loss: Loss) -> Vector:
    weights = np.empty(len(squares))
    for i in range(len(squares)):
        weight = penalise(loss, squares[i], 1)[1]
        weights[i] = weight * priors[i] * precisions[i] * counts[i] if weight else 0.0
    return weights


def _converged(candidate: Candidate) -> tuple[Vector, str | None]:
    data, rows = candidate.data, candidate.rows
    assert data.spec.nonlinear is not None
    weights = _weights.run(candidate.squares, rows.weights, rows.precisions, data.counts, candidate.loss)
    return data.spec.nonlinear.converge(candidate.vector, rows.values, weights, True)


def converged(leader: Finding, polish: Callable[[Vector], Candidate], adapts: bool) -> Finding:
    """At its optimum to the last digits, which the polish does not reach along a curved valley."""
    best = leader.candidate
    for _ in range(MAX_ROUNDS):
        vector, reason = _converged(best := with_all_counts(best) if adapts else best)
        vector = vector if allows(best.data, vector) else best.vector
        before, after = best.squares, best.data.squares(vector) * best.rows.precisions[: best.data.length]
        if not (before - after).sum(where=best.inliers) > best.noise.sigma**2:
            break
        best = polish(vector)  # The noise was measured about the wrong curve.
    flat = Flat(reason, best.inliers) if reason else None if leader.rival is None else leader.flat
    return leader._replace(candidate=best._replace(vector=vector), flat=flat)
