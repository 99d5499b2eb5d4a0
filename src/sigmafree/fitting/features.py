"""A feature of a curve that few rows hold, as a narrow peak is. Outliers beside it may give it another shape."""

from collections.abc import Callable

import numpy as np

from sigmafree.core.loss import Loss
from sigmafree.core.rows import at_most
from sigmafree.engine.polish import refined
from sigmafree.fitting.comparison import Finding
from sigmafree.fitting.constraints import allows
from sigmafree.fitting.optima import shaping_count
from sigmafree.jit.arrays import IndexMatrix, Vector
from sigmafree.models.curve_kernels import through_groups
from sigmafree.verdict.candidate import Candidate
from sigmafree.verdict.flats import Flat
from sigmafree.verdict.noise import SURPRISE

FRAGILE = 2  # Rows for each parameter. No more give the curve its shape.
TRIALS, KEPT, ANCHORS = 256, 8, 3  # About as many trials as there are triples among a dozen rows.
APART = 2.0  # In cuts. Curves that differ by less over the inliers differ only in a doubtful row.


def _groups(best: Candidate, generator: np.random.Generator) -> IndexMatrix | None:
    """Each has a few of the rows that give the shape and of the outliers nearest them, and some ordinary inliers."""
    data, dof = best.data, best.data.geometry.dof
    assert data.spec.nonlinear is not None
    fitted = data.spec.nonlinear.predict(best.vector, data.rows.values)[: data.length]
    clear = np.square(fitted - np.median(fitted[best.inliers])) * best.rows.precisions[: data.length] > best.noise.cut**2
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


def _differs(best: Candidate, vector: Vector) -> bool:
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
        if _differs(best, vector) and allows(data, vector):
            others.append(refined(data.geometry, best.rows, vector, loss, 10))
            if len(others) == KEPT:
                break
    return others


def contested(leader: Finding, polish: Callable[[Vector], Candidate], seed: int) -> Finding:
    """The curve with the best shape for its feature; and its rival, if a clearly different one fits about as well."""
    best, dof = leader.candidate, leader.candidate.data.geometry.dof
    if not dof < best.size < best.data.length or shaping_count(best) > FRAGILE * dof:
        return leader
    generator, vectors = np.random.default_rng(seed), [best.vector]
    for _ in range(3):
        vectors += _others(best, generator)
        first = min(vectors, key=lambda vector: _cost(best, vector))
        if _cost(best, first) > _cost(best, best.vector) - 1:
            break
        best = polish(first)
    limit = _cost(best, best.vector) + SURPRISE
    rivals = [vector for vector in vectors if _differs(best, vector) and _cost(best, vector) < limit]
    if not rivals:
        return leader._replace(candidate=best)
    reason = "Few rows give the curve its shape, and a clearly different curve fits other rows about as well."
    rival = min(rivals, key=lambda vector: _cost(best, vector))
    return Finding(best, leader.significant, Flat(reason, best.inliers), rival)
