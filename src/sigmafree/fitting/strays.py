"""Outliers that lie on the unseen part of a round shape by chance.

An arc leaves the far side of its ellipse loose, so the search bends that side through a few outliers. They then decide
the model, and make its standard errors tiny.
"""

import numpy as np

from sigmafree.core.interfaces import Geometry, Rows
from sigmafree.core.loss import Loss
from sigmafree.engine.least_squares import limit_leverage, workspace
from sigmafree.engine.polish import STEPS, refined
from sigmafree.fitting.search import polished
from sigmafree.fitting.task import Task
from sigmafree.jit.arrays import Mask, Vector
from sigmafree.jit.compile import shared_stage, stage
from sigmafree.verdict.candidate import AnyCandidate, Candidate

# In times the average leverage. A whole shape has under the first, and the ends of an arc about half the second.
UNEVEN, REMOTE = 3.0, 12.0
PEELS, GROWTHS = 4, 12  # Each peel takes a 25th of the inliers: strays mask each other.
GAP, FEW = 5.0, 40  # Among so few rows, the leverage that a true one can have beyond a gap.
TRACE = 1e-12


@stage
def leverages(geometry: Geometry, rows: Rows, model: Vector, loss: Loss, held: Mask) -> Vector:
    """Of each row over the average, in a fit to the rows that are `held`."""
    weights = np.empty(len(rows.weights))
    for i in range(len(weights)):
        weights[i] = 0.0 if i >= len(held) else 1.0 if held[i] else TRACE
    weighted = Rows(rows.values, weights, rows.precisions, rows.length)
    limit_leverage(geometry, weighted, model, loss, TRACE, workspace(geometry, rows.length))  # It divides by them.
    for i in range(len(held)):
        weights[i] = (1.0 if held[i] else TRACE) * TRACE / weights[i]
    return weights[: len(held)]


@shared_stage
def has_remote_rows(best: AnyCandidate) -> bool:
    geometry = best.data.geometry
    if best.data.facts.area_factor == 1 or not 4 * geometry.dof < best.size < best.data.rows.length:
        return False
    return bool(leverages(geometry, best.rows, best.vector, best.loss, best.inliers).max() > UNEVEN)


def near_its_rows(candidate: Candidate) -> Mask | None:
    """The rows that lie where its inliers hold it, if the other inliers are as few as chance explains.

    The inliers of most leverage are set aside, and come back as they fall within reach of the rest.
    """
    data, held = candidate.data, candidate.inliers
    if not has_remote_rows(candidate):
        return None
    parts = data.geometry, candidate.rows, candidate.vector, candidate.loss
    own = leverages.run(*parts, held)
    for _ in range(PEELS):
        held = held & (own < np.partition(own[held], rank := -max(candidate.size // 25, 1))[rank])
        if np.count_nonzero(held) < candidate.size / 2:  # Many are alike, as on a lattice.
            return None
        own = leverages.run(*parts, held)
    remote = max(REMOTE, GAP * min(candidate.size, FEW) / data.geometry.dof)
    for _ in range(GROWTHS):
        if not (grown := candidate.inliers & ~held & (own < remote)).any():
            break
        held = held | grown
        own = leverages.run(*parts, held)
    far = ~held & ~(own < remote)
    strays = int(np.count_nonzero(far & candidate.inliers))
    beside = int(np.count_nonzero(far & (candidate.squares < (4 * candidate.noise.cut) ** 2))) - strays
    by_chance = strays <= min(data.geometry.dof + beside, (data.length - candidate.size) / 2)
    return ~far if by_chance and far.any() else None


def without_strays(task: Task, candidate: Candidate, near: Mask) -> Candidate:
    data, weights = candidate.data, candidate.data.rows.weights.copy()
    weights[: data.length] *= near
    data, vector = data._replace(rows=data.rows._replace(weights=weights)), candidate.vector
    if (candidate.inliers & ~near).any():  # The way back is a long valley.
        rows = candidate.rows._replace(weights=weights)
        for _ in range(PEELS):
            vector = refined(data.geometry, rows, vector, candidate.loss, STEPS)
    return polished(task, data, vector, candidate.noise.scale)
