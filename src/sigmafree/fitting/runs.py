"""A run of outliers along a curve, which can pass for a stretch of wider noise and draw the curve into it.

Noise lies about the curve and changes by degrees. A run lies to one side of it, and starts and ends at once.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sigmafree.core.loss import Loss
from sigmafree.engine.polish import STEPS, refined
from sigmafree.fitting.comparison import Finding, assess
from sigmafree.fitting.constraints import allows
from sigmafree.fitting.features import densest_stretch, differs
from sigmafree.fitting.report import MEDIAN_SIGMAS
from sigmafree.fitting.search import polished
from sigmafree.fitting.task import Task
from sigmafree.jit.arrays import Indices, Vector
from sigmafree.verdict.candidate import Candidate
from sigmafree.verdict.evidence import are_one_sided, log_densities, slopes_in
from sigmafree.verdict.flats import Flat
from sigmafree.verdict.noise import RISE, SURPRISE


class Beside(NamedTuple):
    """A curve with even noise, and the run that it leaves."""

    nats: float
    vector: Vector
    sigma: float
    run: Indices


def _errors(best: Candidate, vector: Vector) -> Vector:
    data = best.data
    assert data.spec.nonlinear is not None
    errors = (data.spec.nonlinear.predict(vector, data.rows.values) - data.rows.values[-1])[: data.length]
    return np.fmax(np.fmin(errors * np.sqrt(data.rows.precisions[: data.length]), 1e100), -1e100)


def _among_outliers(best: Candidate, logs: Vector) -> float:
    """The log likelihood of rows with these log densities, if some may instead lie anywhere in the response's range."""
    anywhere = math.log(math.sqrt(2 * math.pi) / (4 * best.data.frame.radius[-1]))
    share = (np.count_nonzero(logs < anywhere - SURPRISE) + 0.5) / (len(logs) + 1)
    return float(np.logaddexp(logs + math.log1p(-share), anywhere + math.log(share)).sum())


def _beside_a_run(best: Candidate, order: Indices, vector: Vector) -> Beside | None:
    data, errors = best.data, _errors(best, vector)
    sigma = max(float(np.sort(np.abs(errors))[data.length // 2]) / MEDIAN_SIGMAS / 1.5, data.frame.resolution)
    for _ in range(4):
        first, stop, nats = densest_stretch.run(errors * errors, order, RISE * sigma)
        run, weights = order[first:stop], data.rows.weights.copy()
        if nats < SURPRISE or (freedom := data.length - len(run) - data.geometry.dof) < data.geometry.dof:
            return None
        weights[run] = 0.0
        loss = Loss(RISE * sigma, math.inf)
        vector = refined(data.geometry, data.rows._replace(weights=weights), vector, loss, STEPS)
        errors = _errors(best, vector)
        rest = np.delete(errors, run)
        middle = np.sort(np.abs(rest))[len(rest) - freedom // 2 - 1]  # Some rows are fitted exactly.
        sigma = max(middle / MEDIAN_SIGMAS, data.frame.resolution)
    if 2 * len(run) > data.length or not (
        are_one_sided(best._replace(vector=vector), run, 0.9) and allows(data, vector)
    ):
        return None
    own = -len(run) * (0.5 + math.log(math.hypot(errors[run].std(), sigma)))
    nats = own + _among_outliers(best, -0.5 * np.square(rest / sigma) - math.log(sigma))
    return Beside(nats - 2 * math.log(data.length), vector, sigma, run)  # Its two ends could have been anywhere.


def clear_of_noisy_run(task: Task, leader: Finding, starts: Sequence[Vector]) -> Finding:
    """For a curve whose noise seems uneven: the likelier account, and the other as its rival if it comes close."""
    best, data = leader.candidate, leader.candidate.data
    order = data.rows.values[0, : data.length].argsort()
    found = filter(None, (_beside_a_run(best, order, start) for start in (best.vector, *starts)))
    if (other := max(found, key=lambda each: each.nats, default=None)) is None:
        return leader
    logs = log_densities(best, np.arange(data.length)) - 0.5 * np.log(data.rows.precisions[: data.length])
    lead = other.nats - _among_outliers(best, logs) + SURPRISE * (slopes_in(best) - 1)
    if not lead > -SURPRISE:
        return leader
    weights = data.rows.weights.copy()
    weights[other.run] = 0.0
    even = polished(task, data._replace(rows=data.rows._replace(weights=weights)), other.vector, other.sigma)
    if lead > SURPRISE or not differs(even, best.vector):
        return assess(task, even) if lead > 0 else leader
    reason = (
        "A stretch of the rows is either a run of outliers or noisier than the rest, and the curve depends on which."
    )
    first, second = (even, best) if lead > 0 else (best, even)
    return Finding(first, leader.significant, Flat(reason, first.inliers), second.vector)
