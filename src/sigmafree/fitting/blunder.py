"""One blunder among a few rows. The fit takes up most of it, so only a fit without that row shows it (Baarda 1968)."""

import math

import numpy as np

from sigmafree.core.loss import LEAST_SQUARES
from sigmafree.core.rows import subset
from sigmafree.engine.polish import STEPS, refined
from sigmafree.fitting.search import polished
from sigmafree.fitting.task import Task
from sigmafree.verdict.candidate import Candidate
from sigmafree.verdict.covariance import linearised
from sigmafree.verdict.noise import BLUNDERS


def without_blunder(task: Task, best: Candidate) -> Candidate | None:
    """A fit without the inlier whose removal gains most, if noise would seldom give any of them so large a gain."""
    geometry, members = best.data.geometry, best.members
    count, dim, rows = len(members), geometry.dim, subset(best.rows, members)
    if (freedom := (count - 1) * dim - geometry.dof) < 2:
        return None
    terms = linearised.run(geometry, rows, best.vector, LEAST_SQUARES)[0][:, :dim, :count]
    terms = (terms * np.sqrt(rows.precisions[:count])).T
    if not np.isfinite(terms).all():
        return None
    axes = np.linalg.svd(terms[..., 1 + geometry.free].reshape(count * dim, -1), full_matrices=False)[0]
    axes, residuals = axes[:, : geometry.dof], terms[..., 0].ravel()
    residuals, axes = (residuals - axes @ (residuals @ axes)).reshape(count, dim, 1), axes.reshape(count, dim, -1)
    redundancy = (1 + 1e-9) * np.eye(dim) - axes @ axes.swapaxes(1, 2)
    gains, total = (residuals * np.linalg.solve(redundancy, residuals)).sum((1, 2)), np.square(residuals).sum()
    left = max(total - gains.max(), 0.0)
    # The tail of the F test: exact for two components, and near for others.
    if not count * (left / (total + 1e-300)) ** (freedom / 2) * (freedom / 2) ** (dim / 2 - 1) < BLUNDERS / 2:
        return None
    vector = refined(geometry, subset(best.rows, np.delete(members, gains.argmax())), best.vector, LEAST_SQUARES, STEPS)
    return polished(task, best.data, vector, math.sqrt(left / freedom), growth=2.0, field=best.field)
