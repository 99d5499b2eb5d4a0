"""Outliers that lie on the unseen part of a round shape by chance.

An arc leaves the far side of its ellipse loose, so the search bends that side through a few outliers. They then decide
the model, and make its standard errors tiny.
"""

import numpy as np

from sigmafree.core.interfaces import Geometry, Rows
from sigmafree.core.loss import Loss
from sigmafree.engine.least_squares import limit_leverage, workspace
from sigmafree.jit.algebra import copy
from sigmafree.jit.arrays import Vector
from sigmafree.jit.compile import stage
from sigmafree.verdict.candidate import Candidate

REMOTE = 10.0  # Times the average leverage. The ends of an arc have up to about half as much.
ROUNDS = 4  # Strays mask each other, until the first rounds have weakened them.


@stage
def without_remote(geometry: Geometry, rows: Rows, model: Vector, loss: Loss) -> tuple[Vector, int]:
    """The rows' weights, with 0 for those far from where the inliers hold the model; and how many those are."""
    weights, work, remote = np.empty(len(rows.weights)), workspace(geometry, rows.length), 0
    copy(rows.weights, weights)
    for _ in range(ROUNDS):
        limit_leverage(geometry, Rows(rows.values, weights, rows.precisions, rows.length), model, loss, REMOTE, work)
        remote = 0
        for i in range(rows.length):
            remote += weights[i] < rows.weights[i]
        if not remote:
            break
    for i in range(len(weights)):
        weights[i] = 0.0 if weights[i] < 0.5 * rows.weights[i] else rows.weights[i]
    return weights, remote


def trusted_rows(candidate: Candidate) -> Vector | None:
    """Weights for its data that leave such rows out, if chance explains as many inliers as are among them."""
    data = candidate.data
    if data.spec.area_factor == 1 or candidate.size == data.length:
        return None
    weights, remote = without_remote.run(data.geometry, candidate.rows, candidate.vector, candidate.loss)
    if not remote:
        return None
    far = weights[: data.length] == 0
    strays = np.count_nonzero(far & candidate.inliers)
    beside = np.count_nonzero(far & ~candidate.inliers & (candidate.squares < (4 * candidate.noise.cut) ** 2))
    by_chance = strays <= min(data.geometry.dof + beside, (data.length - candidate.size) / 2)
    return data.rows.weights * (weights > 0) if by_chance else None
