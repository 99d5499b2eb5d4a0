"""A curve has many optima, and a wrong one can hold every row. So a clean sample is no reason to stop by itself."""

import math

import numpy as np

from sigmafree.core.loss import Loss, penalise
from sigmafree.data.working_set import Data
from sigmafree.engine.driver import SearchResult
from sigmafree.jit.arrays import Indices, Vector
from sigmafree.jit.compile import stage
from sigmafree.jit.lanes import maximum, minimum
from sigmafree.verdict.candidate import Candidate
from sigmafree.verdict.noise import RISE

WEAK = 0.25  # Of the response's extent. With so much noise, the fit may be of nothing.
ENOUGH = 20  # Rows for each parameter. With fewer, a wrong optimum can leave no pattern.
SOME = 1 / 8  # Of the budget, where the fit is probably right.


@stage
def _runs(errors: Vector, precisions: Vector, order: Indices, cut: float) -> tuple[float, float]:
    """By how many standard deviations neighbours err alike: among the rows within `cut`, and among all."""
    found, clipped = np.empty(2), np.empty(len(order))
    for everyone in range(2):
        count, mean = 0, 0.0
        for i in order:
            error = errors[i] * math.sqrt(precisions[i]) / cut
            if everyone or abs(error) < 1.0:
                clipped[count] = maximum(minimum(error, 1.0), -1.0)
                count, mean = count + 1, mean + clipped[count]
        product = spread = 0.0
        for i in range(1, count):
            pair = (clipped[i] - mean / count) * (clipped[i - 1] - mean / count)
            product, spread = product + pair, spread + pair * pair
        found[everyone] = product / math.sqrt(spread) if spread else 0.0
    return found[0], found[1]


def doubt(data: Data, found: SearchResult) -> float:
    """The share of the budget that is worth spending, with this as the best so far.

    The right optimum leaves its inliers no pattern. Outliers in a run may be a fault, or a peak that it has missed.
    """
    assert data.spec.nonlinear is not None
    if found.vector is None or found.evaluation.scale > WEAK * data.frame.extent:
        return 1.0
    values, cut = data.rows.values, max(found.evaluation.cut, 1e3 * data.frame.resolution)
    errors = data.spec.nonlinear.predict(found.vector, values) - values[-1]
    columns = values[slice(*data.spec.place_columns), : data.length]
    runs = [_runs.run(errors, data.rows.precisions, column.argsort(), cut) for column in columns]
    inliers, everyone = map(max, zip(*runs, strict=True))
    if inliers > RISE:
        return 1.0
    return SOME if everyone > RISE or data.length < ENOUGH * data.geometry.dof else 0.0


@stage
def _weights(squares: Vector, priors: Vector, precisions: Vector, counts: Vector, loss: Loss) -> Vector:
    weights = np.empty(len(squares))
    for i in range(len(squares)):
        weight = penalise(loss, squares[i], 1)[1]
        weights[i] = weight * priors[i] * precisions[i] * counts[i] if weight else 0.0
    return weights


def converged(candidate: Candidate) -> tuple[Vector, str | None]:
    """Its optimum to the last digits, which the polish does not reach in a long, curved valley; and its fault."""
    data, rows = candidate.data, candidate.rows
    assert data.spec.nonlinear is not None
    weights = _weights.run(candidate.squares, rows.weights, rows.precisions, data.counts, candidate.loss)
    return data.spec.nonlinear.converge(candidate.vector, rows.values, weights)
