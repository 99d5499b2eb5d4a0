"""Estimated focal lengths. They lie in a long, curved valley of the cost, of which a covariance sees only one place.

So the inliers are refitted along it, for a profile likelihood. Costs are chi-squares: minus twice a log probability.
"""

import math
from typing import NamedTuple

import numpy as np

from sigmafree.core.interfaces import Geometry, Rows, prior_variance
from sigmafree.core.loss import LEAST_SQUARES
from sigmafree.core.rows import at_most, squares_of, subset
from sigmafree.core.spec import with_slack
from sigmafree.engine.least_squares import prior_cost, rough_covariance
from sigmafree.engine.polish import refined
from sigmafree.fitting.constraints import allows
from sigmafree.fitting.search import polished
from sigmafree.fitting.task import Task
from sigmafree.jit.arrays import Mask, Matrix, Vector
from sigmafree.models.relative_pose import FORGIVEN_PARALLAX, inverse_depths, reversed_step
from sigmafree.models.viewing import FOCAL_SPREAD
from sigmafree.verdict.candidate import Candidate
from sigmafree.verdict.covariance import stepped

ROWS, ITERATIONS = 256, 20
STEP, REACH = 0.3, 1.1  # In the log of a focal length: as far as a tangent leads, and up to three times either way.
PLAUSIBLE, RULED_OUT = 4.0, 9.0  # Rises of the cost at two and three standard errors.
# Guesses have long tails. The prior is so many times wider in judging a pose, and once the rows have contradicted it.
DOUBTED, CONTRADICTED = 1.5, 4.0
HINT = 2.0  # Odds of e to one: against a row behind a camera, for two cameras being alike, and for a guess's own prior.
# The lead that decides which way the camera went: for a usual scene, and for one that looks inside out.
LEAD, INSIDE_OUT = 1.0, 16.0
SHARP = 0.02  # A standard error of that log within which the valley is straight.
NO_PRIOR = np.array([1e9])  # With any prior at all, the descent follows a curved valley.


class Valley(NamedTuple):
    """A candidate's inliers with their final weights, so that least squares on them has the same optimum."""

    geometry: Geometry  # With no test of orientation.
    rows: Rows
    variance: float
    focals: int

    def total(self, values: Vector | Mask) -> float:
        return float(values[: self.rows.length] @ self.rows.weights[: self.rows.length])

    @np.errstate(all="ignore")
    def cost(self, vector: Vector) -> float:
        cost = self.total(squares_of(self.geometry, vector, self.rows.values) * self.rows.precisions) / self.variance
        return cost if cost < math.inf else math.inf

    def best(self, start: Vector, geometry: Geometry | None = None) -> Vector:
        return refined(geometry or self.geometry, self.rows, start, LEAST_SQUARES, ITERATIONS)

    def covariance(self, vector: Vector) -> Matrix:
        return rough_covariance.run(self.geometry, self.rows, vector, LEAST_SQUARES)

    def profile(self, base: Vector, focal: int) -> tuple[Matrix, Vector]:
        """The best models at rising values of a `focal` entry, -1 or -2, as far as the rows allow; and their costs."""
        geometry, delta = self.geometry, np.zeros(self.geometry.directions)
        held, least, at_base = _held(geometry, focal), self.cost(base), self.covariance(base)[focal]
        places = [(base, least)]
        for sign in (-1, 1):
            vector, tangent, gone = base, at_base, 0.0
            while gone < REACH and tangent[focal] > 0:
                step = min(max(math.sqrt(PLAUSIBLE * tangent[focal]), gone), STEP)
                delta[geometry.free] = tangent * (sign * step / tangent[focal])
                vector = self.best(stepped.run(geometry, vector, delta), held)
                if (cost := self.cost(vector)) < math.inf:
                    places.insert(len(places) * (sign > 0), (vector, cost))
                if not cost < least + RULED_OUT:
                    break
                tangent, gone = self.covariance(vector)[focal], gone + step
        return np.array([vector for vector, _ in places]), np.array([cost for _, cost in places])


def _held(geometry: Geometry, focal: int) -> Geometry:
    """With one focal length as it is. Only a direction that comes after it can keep its prior."""
    spreads = NO_PRIOR if focal == -1 else geometry.spreads[-1:]
    return geometry._replace(free=np.delete(geometry.free, focal), dof=geometry.dof - 1, spreads=spreads)


def _shared(geometry: Geometry) -> Geometry:
    """With one factor on two focal lengths."""
    fewer = geometry.dof - 1
    return geometry._replace(directions=fewer, dof=fewer, free=geometry.free[:-1], spreads=geometry.spreads[1:])


def _valley(candidate: Candidate) -> Valley | None:
    data, geometry = candidate.data, candidate.data.geometry
    focals = data.spec.kernels.spreads.count(FOCAL_SPREAD)
    if not focals or len(core := candidate.core) * geometry.dim <= geometry.dof:
        return None
    chosen = at_most(core, ROWS)
    rows, squares, share = subset(candidate.rows, chosen), candidate.squares[chosen], len(chosen) / len(core)
    weights = rows.weights[: len(chosen)]
    weights *= (1 + squares / candidate.loss.width**2) ** -1.25
    spread = np.square(weights) @ np.maximum(squares, data.frame.resolution**2) / geometry.dim
    variance = share * prior_variance(spread / share, weights.sum() / share)
    geometry = with_slack(geometry, math.inf) if data.spec.oriented else geometry
    return Valley(geometry, rows, variance, focals) if variance > 0 else None


def _beyond_the_guess(task: Task, candidate: Candidate, valley: Valley) -> Candidate:
    """With a far wider prior, if the rows clearly pull against the usual one, as those of a long lens do."""
    data, spreads = candidate.data, valley.geometry.spreads.copy()
    spreads[-valley.focals :] = CONTRADICTED * FOCAL_SPREAD
    near = valley.best(candidate.vector)
    far = valley.best(near, valley.geometry._replace(spreads=spreads))
    if not (valley.cost(near) - valley.cost(far) > HINT and allows(data, far)):
        return candidate
    return polished(task, data._replace(geometry=data.geometry._replace(spreads=spreads)), far, candidate.noise.scale)


def _alike(valley: Valley, base: Vector) -> tuple[Vector, float]:
    """The best pose with the ratio of the two guesses. Its cost has Occam's factor for the parameter that it spares."""
    covariance, shared = valley.covariance(base), _shared(valley.geometry)
    pull = covariance[-2] - covariance[-1]
    variance = max(pull[-2] - pull[-1], 1e-12)
    start = stepped.run(valley.geometry, base, pull * ((base[-1] - base[-2]) / variance))
    start[-2] = start[-1]
    vector, occam = valley.best(start, shared), math.log(2 * shared.spreads[0] ** 2 / variance)
    return vector, valley.cost(vector) + prior_cost(shared, vector) - occam - HINT


def _is_mostly_far(valley: Valley, pose: Vector) -> bool:
    """The reverse step turns a scene inside out, and then most points are near."""
    inverse = np.sort(inverse_depths(pose, valley.rows.values[:, : valley.rows.length]))
    return bool(2 * inverse[len(inverse) // 2] < inverse[len(inverse) // 20] + inverse[-1 - len(inverse) // 20])


def _facing(task: Task, candidate: Candidate, valley: Valley) -> tuple[Candidate, Vector | None]:
    """The search forgives much negative parallax, and other focal lengths can mimic the reverse step. So both signs
    of t are weighed all along the valley, by the rows that they put behind a camera."""
    data, base = candidate.data, valley.best(candidate.vector)
    places = [(base, valley.cost(base) + prior_cost(valley.geometry, base), data.geometry)]
    for focal in range(-valley.focals, 0):
        (vectors, costs), held = valley.profile(base, focal), _held(data.geometry, focal)
        costs += prior_cost(valley.geometry, vectors.T)
        places += [(each, cost, held) for each, cost in zip(vectors, costs, strict=True) if each[focal] != base[focal]]
    if valley.focals > 1:
        places.append((*_alike(valley, base), _shared(data.geometry)))
    strict, ways = with_slack(data.geometry, FORGIVEN_PARALLAX * data.frame.extent), []
    for poses in ([place[0] for place in places], [reversed_step(place[0]) for place in places]):
        behind = [valley.total(~(squares_of(strict, pose, valley.rows.values) < math.inf)) for pose in poses]
        totals = np.array([place[1] for place in places]) + HINT * np.array(behind)
        ways.append((totals.min(), poses[totals.argmin()], places[totals.argmin()][2]))
    (least, best, geometry), (other, reverse, _) = sorted(ways, key=lambda way: way[0])
    tied = other - least < LEAD or (other - least < INSIDE_OUT and not _is_mostly_far(valley, best))
    if allows(data, best):  # The covariance is still that of free focal lengths.
        candidate = polished(task, data._replace(geometry=geometry), best, candidate.noise.scale)._replace(data=data)
    return candidate, reverse if tied and allows(data, reverse) else None


def _is_sharp(candidate: Candidate) -> bool:
    """Whether the rows outweigh the guess by far, and there is no direction of travel to decide."""
    data = candidate.data
    if data.spec.oriented or not len(data.geometry.spreads):
        return False
    return bool(
        rough_covariance.run(data.geometry, candidate.rows, candidate.vector, candidate.loss)[-1, -1] < SHARP**2
    )


def settled(task: Task, candidate: Candidate) -> tuple[Candidate, Vector | None]:
    """At the likeliest focal lengths, if it has any to estimate; and the reverse step, if that is about as likely."""
    if not task.refines or _is_sharp(candidate) or (valley := _valley(candidate)) is None:
        return candidate, None
    if (wider := _beyond_the_guess(task, candidate, valley)) is not candidate:
        candidate, valley = wider, _valley(wider) or valley
    return _facing(task, candidate, valley) if candidate.data.spec.oriented else (candidate, None)


def with_profile(candidate: Candidate, covariance: Matrix) -> Matrix:
    """The variances of a local covariance, raised to cover the focal lengths that the rows allow, and their poses."""
    if covariance[-1, -1] < SHARP**2 or (valley := _valley(candidate)) is None:
        return covariance
    variances, focals, own = covariance.diagonal().copy(), valley.focals, candidate.vector
    if focals > 1 and own[-2] == own[-1]:
        valley = valley._replace(geometry=_shared(valley.geometry), focals=1)
    vectors, costs = valley.profile(valley.best(own), -valley.focals)
    if len(vectors) < 2 or not costs.max() < math.inf:
        return covariance
    gaps, rises = np.square(vectors - own), np.maximum(costs - costs.min(), PLAUSIBLE)
    variances[-1] = max(variances[-1], (gaps[:, -focals:].max(1) / rises).max())
    costs += prior_cost(valley.geometry, vectors.T) / DOUBTED**2
    weights = np.exp(0.5 * (costs.min() - costs)) * np.gradient(vectors[:, -focals])
    turns = np.average(gaps[:, : candidate.data.spec.angular], 0, weights + 1e-300)
    variances[0] += max(turns[:9].sum() / 2 + turns[9:].sum() - variances[:-focals].sum(), 0.0)
    return np.diag(variances)
