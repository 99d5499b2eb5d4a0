"""A feature of a curve that few rows hold, as a narrow peak is. Outliers beside it may give it another shape."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from sigmafree.core.loss import Loss
from sigmafree.core.rows import at_most
from sigmafree.engine.polish import refined
from sigmafree.fitting.comparison import Finding
from sigmafree.fitting.constraints import allows
from sigmafree.fitting.optima import shaping_count
from sigmafree.jit.arrays import IndexMatrix, Indices, Vector
from sigmafree.jit.compile import stage
from sigmafree.models.curve_kernels import through_groups
from sigmafree.verdict.candidate import Candidate
from sigmafree.verdict.flats import Flat
from sigmafree.verdict.noise import SURPRISE

FRAGILE = 2  # Rows for each parameter. No more give the curve its shape.
TRIALS, KEPT, ANCHORS = 256, 8, 3  # About as many trials as there are triples among a dozen rows.
IN_A_RUN = 0.75  # The share of outliers there: midway between a mere majority and all.
APART = 2.0  # In cuts. Curves that differ by less over the inliers differ only in a doubtful row.


def _groups(best: Candidate, generator: np.random.Generator) -> IndexMatrix | None:
    """Each has a few of the rows that give the shape and of the outliers nearest them, and some ordinary inliers."""
    data, dof = best.data, best.data.geometry.dof
    assert data.spec.nonlinear is not None
    fitted = data.spec.nonlinear.predict(best.vector, data.rows.values)[: data.length]
    clear = (
        np.square(fitted - np.median(fitted[best.inliers])) * best.rows.precisions[: data.length] > best.noise.cut**2
    )
    shaping, ordinary = np.flatnonzero(best.inliers & clear), np.flatnonzero(best.inliers & ~clear)
    if not 0 < len(shaping) < len(ordinary):
        return None
    place, left = slice(*data.spec.place_columns), np.flatnonzero(~best.inliers)
    places = data.rows.values[place] / data.frame.radius[place, None]
    gaps = np.square(places[:, left, None] - places[:, None, at_most(shaping, dof)]).sum(0).min(1)
    pool = np.r_[shaping, left[gaps.argsort()[: FRAGILE * dof]]]
    picks = generator.random((TRIALS, len(pool))).argsort()[:, : max(dof - 1, 1)]
    return np.c_[pool[picks], generator.choice(ordinary, (TRIALS, ANCHORS))]


def _squares(best: Candidate, vector: Vector) -> Vector:
    return best.data.squares(vector) * best.rows.precisions[: best.data.length]


def _cost(best: Candidate, vector: Vector) -> float:
    """In nats, under the noise of the best so far."""
    return float(np.fmin(_squares(best, vector), best.noise.cut**2).sum() / (2 * best.noise.scale**2))


def differs(best: Candidate, vector: Vector) -> bool:
    return not (_squares(best, vector) - best.squares).sum(where=best.inliers) < (APART * best.noise.cut) ** 2


def _others(best: Candidate, generator: np.random.Generator) -> list[Vector]:
    """The best of the curves through other choices of rows."""
    data = best.data
    if (groups := _groups(best, generator)) is None:
        return []
    found = through_groups.run(best.vector, data.geometry.constants, data.rows.values, groups)
    costs = np.array([_cost(best, vector) for vector in found])
    loss, others = Loss(np.inf, best.noise.cut), []
    for vector in found[costs.argsort()]:
        if differs(best, vector) and allows(data, vector):
            others.append(refined(data.geometry, best.rows, vector, loss, 10))
            if len(others) == KEPT:
                break
    return others


@stage
def densest_stretch(squares: Vector, order: Indices, cut: float) -> tuple[int, int, float]:
    """Where in this order outliers are likeliest to be a run, and by how many nats."""
    share = 0.0
    for square in squares:
        share += (not square <= cut * cut) / len(squares)
    gain, loss = math.log(IN_A_RUN / share), math.log((1.0 - IN_A_RUN) / (1.0 - share))
    start = first = stop = 0
    total = most = 0.0
    for place in range(len(order) if share < IN_A_RUN else 0):
        total += loss if squares[order[place]] <= cut * cut else gain
        if total < 0.0:
            start, total = place + 1, 0.0
        elif total > most:
            first, stop, most = start, place + 1, total
    return first, stop, most


def _run_with_inliers(best: Candidate) -> Indices | None:
    """The rows of a run of outliers along the first variable, if the curve passes through some of them."""
    order = best.data.rows.values[0, : best.data.length].argsort()
    first, stop, nats = densest_stretch.run(best.squares, order, best.noise.cut)
    return order[first:stop] if nats > SURPRISE and best.inliers[order[first:stop]].any() else None


def _cost_with_run(best: Candidate, run: Indices, vector: Vector) -> float:
    """In a run, a row that fits counts only for how much likelier that is than for an outlier to fall there."""
    squares, variance = _squares(best, vector), best.noise.scale**2
    span, share = 2 * math.sqrt(np.median(np.fmin(best.squares[run], 1e300))), best.inliers[run].mean()
    ratios = np.exp(-0.5 * np.fmin(squares[run] / variance, 1e3)) * span / math.sqrt(2 * math.pi * variance)
    elsewhere = np.fmin(np.delete(squares, run), best.noise.cut**2).sum() / (2 * variance)
    return float(elsewhere - np.log(1 - share + share * ratios).sum())


def _beside_run(best: Candidate, run: Indices) -> Vector:
    """The curve that the other rows give."""
    weights = best.rows.weights.copy()
    weights[run] = 0.0
    rows, vector = best.rows._replace(weights=weights), best.vector
    for cut in (3 * best.noise.cut, best.noise.cut):
        vector = refined(best.data.geometry, rows, vector, Loss(cut, cut), 20)
    return vector


def _verdict(leader: Finding, best: Candidate, vectors: list[Vector], cost: Callable[[Vector], float]) -> Finding:
    limit = cost(best.vector) + SURPRISE
    if not (rivals := [vector for vector in vectors if differs(best, vector) and cost(vector) < limit]):
        return leader._replace(candidate=best)
    reason = "Few rows give the curve its shape, and a clearly different curve fits other rows about as well."
    return Finding(best, leader.significant, Flat(reason, best.inliers), min(rivals, key=cost))


def _clear_of_run(leader: Finding, polish: Callable[[Vector], Candidate], run: Indices) -> Finding:
    best = leader.candidate
    cost, other = partial(_cost_with_run, best, run), _beside_run(best, run)
    if not (differs(best, other) and allows(best.data, other)):
        return leader
    if cost(other) < cost(best.vector):
        return _verdict(leader, polish(other), [best.vector], cost)
    return _verdict(leader, best, [other], cost)


def _best_shaped(leader: Finding, polish: Callable[[Vector], Candidate], seed: int) -> Finding:
    best, generator, vectors = leader.candidate, np.random.default_rng(seed), [leader.candidate.vector]
    for _ in range(3):
        vectors += _others(best, generator)
        first = min(vectors, key=partial(_cost, best))
        if _cost(best, first) > _cost(best, best.vector) - 1:
            break
        best = polish(first)
    return _verdict(leader, best, vectors, partial(_cost, best))


def _has_outliers(best: Candidate) -> bool:
    return best.data.geometry.dof < best.size < best.data.length


def contested(leader: Finding, polish: Callable[[Vector], Candidate], seed: int) -> Finding:
    """The curve with the best shape for its feature; and its rival, if a clearly different one fits about as well."""
    if _has_outliers(best := leader.candidate) and shaping_count(best) <= FRAGILE * best.data.geometry.dof:
        leader = _best_shaped(leader, polish, seed)
    if (
        leader.rival is None
        and _has_outliers(best := leader.candidate)
        and (run := _run_with_inliers(best)) is not None
    ):
        return _clear_of_run(leader, polish, run)
    return leader
