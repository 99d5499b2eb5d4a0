"""The one Levenberg-Marquardt, on a robust loss."""

import math
from typing import NamedTuple

import numpy as np

from sigmafree.core.interfaces import Geometry, Rows, admits, jacobian, prior_variance, refit, retract
from sigmafree.core.loss import Loss, make_round, penalise, square_at
from sigmafree.jit.algebra import copy, fill, inner, pack_count
from sigmafree.jit.arrays import Matrix, Tensor, Vector
from sigmafree.jit.compile import allocating, helper, shared, stage
from sigmafree.jit.eigen import diagonalise
from sigmafree.jit.lanes import WIDTH, maximum, minimum, packs, splat, sqrt, total, where

MIN_DAMPING, VALLEY_DAMPING, FIRST_DAMPING = 1e-10, 1e-6, 1e-4
GAUGE_DAMPING = 1e-5  # For models with more parameters than degrees of freedom, whose spare directions must stay still.
CONVERGED = 0.1  # Stop at a step of a third of a standard error.
MAX_BOOST = 2.0


class Workspace(NamedTuple):
    terms: Tensor
    systems: Tensor
    delta: Vector
    trial: Vector
    spare: Vector
    robust: Vector  # The weights of a block; of all rows, for a model that refits itself.


class Sums(NamedTuple):
    cost: float
    weight: float
    curvature: float  # The weight, less what the loss's flattening takes from the Hessian.
    spread: float  # The sum of squared weighted residuals, per component.


@allocating
def workspace(geometry: Geometry, length: int) -> Workspace:
    free = len(geometry.free)
    return Workspace(
        np.empty((geometry.directions + 1, geometry.components, geometry.block * WIDTH)),
        np.empty((3, free + 1, free)),
        np.empty(geometry.directions),
        np.empty(geometry.size),
        np.empty(geometry.size),
        np.empty(length + WIDTH if geometry.refit else geometry.block * WIDTH),
    )


@helper
def _reweight(
    geometry: Geometry, terms: Tensor, weights: Vector, precisions: Vector, loss: Loss, robust: Vector
) -> Sums:
    """Scale a block of residuals and derivatives by the roots of their weights."""
    lanes, priors, kept = packs(terms), packs(weights), packs(robust)
    factors = packs(precisions)
    cost = weight = curvature = spread = splat(0.0)
    if loss.stretch or loss.shear:
        make_round(lanes, loss, len(priors))
    for j in range(len(priors)):
        penalty, w, bent, square = penalise(loss, square_at(lanes, geometry.dim, j) * factors[j], geometry.dim)
        w *= priors[j]
        cost += priors[j] * penalty
        weight += w
        curvature += priors[j] * bent
        spread += w * w * square
        kept[j] = sqrt(w * factors[j])
    for a in range(len(geometry.free) + 1):
        for c in range(geometry.dim):
            line = lanes[1 + geometry.free[a - 1] if a else 0, c]
            for j in range(len(priors)):
                line[j] = where(kept[j] > 0.0, line[j] * kept[j], 0.0)
    for j in range(len(priors) if geometry.refit else 0):
        kept[j] *= kept[j]
    return Sums(total(cost), total(weight), total(curvature), total(spread) / geometry.dim)


@helper
def _accumulate(geometry: Geometry, terms: Tensor, count: int, system: Matrix) -> None:
    """Add J'J to the lower triangle of `system`, and r'J to its last line."""
    lanes, free = packs(terms), geometry.free
    for a in range(len(free) + 1):
        left = 1 + free[a] if a < len(free) else 0
        for b in range(0, min(a + 1, len(free)), 2):
            other = min(b + 1, len(free) - 1)
            first = second = splat(0.0)
            for c in range(geometry.dim):
                x, y, z = lanes[left, c], lanes[1 + free[b], c], lanes[1 + free[other], c]
                for j in range(count):
                    first += x[j] * y[j]
                    second += x[j] * z[j]
            system[a, b] += total(first)
            if other > b:
                system[a, other] += total(second)


@shared
def prior_cost(geometry: Geometry, model: Vector) -> float:
    """From Python, `model` may hold several, one to a column."""
    cost, spreads = 0.0, geometry.spreads
    for k in range(len(spreads)):
        cost += (model[len(model) - len(spreads) + k] / spreads[k]) ** 2
    return cost


@helper
def _add_priors(geometry: Geometry, model: Vector, sums: Sums, system: Matrix) -> None:
    """Each counts as one more row, in units of the noise that the others show."""
    spreads, n = geometry.spreads, len(geometry.free)
    for k in range(len(spreads)):
        firmness, a = prior_variance(sums.spread, sums.weight) / spreads[k] ** 2, n - len(spreads) + k
        system[a, a] += firmness
        system[n, a] += firmness * model[len(model) - len(spreads) + k]


@helper
def normal_equations(
    geometry: Geometry, rows: Rows, model: Vector, loss: Loss, terms: Tensor, robust: Vector, system: Matrix
) -> Sums:
    for a in range(len(system)):
        fill(system[a], 0.0)
    cost = weight = curvature = spread = 0.0
    for start in range(0, pack_count(rows.length), geometry.block):
        stop = min(start + geometry.block, pack_count(rows.length))
        jacobian(geometry.jacobian, model, geometry.constants, rows.values, start, stop, terms)
        kept = robust[start * WIDTH :] if geometry.refit else robust
        weights, precisions = rows.weights[start * WIDTH : stop * WIDTH], rows.precisions[start * WIDTH :]
        sums = _reweight(geometry, terms, weights, precisions, loss, kept)
        _accumulate(geometry, terms, stop - start, system)
        cost, weight = cost + sums.cost, weight + sums.weight
        curvature, spread = curvature + sums.curvature, spread + sums.spread
    sums = Sums(cost, weight, curvature, spread)
    _add_priors(geometry, model, sums, system)
    return sums


@helper
def _descend(geometry: Geometry, system: Matrix, damping: float, boost: float, factor: Matrix, delta: Vector) -> float:
    """The damped step, by Cholesky. Returns the fall in cost that it predicts."""
    n, fall = len(geometry.free), 0.0
    for a in range(n + 1):
        for b in range(min(a + 1, n)):
            value = system[a, b] * (1.0 + damping) if a == b else system[a, b]
            for k in range(b):
                value -= factor[a, k] * factor[b, k]
            # The diagonal holds inverses; zero freezes a direction that the rows do not determine.
            factor[a, b] = value * factor[b, b] if a > b else 1.0 / math.sqrt(value) if value > 0.0 else 0.0
    for a in range(n - 1, -1, -1):
        value = factor[n, a]
        fall += value * value
        for k in range(a + 1, n):
            value -= factor[k, a] * factor[n, k]
        factor[n, a] = value * factor[a, a]
        delta[geometry.free[a]] = -boost * factor[n, a]
    return fall


@helper
def minimise(geometry: Geometry, rows: Rows, model: Vector, loss: Loss, iterations: int, work: Workspace) -> None:
    """Improve `model` in place, never leaving the constraints."""
    terms, system, trial_system, factor = work.terms, work.systems[0], work.systems[1], work.systems[2]
    delta, trial, robust = work.delta, work.trial, work.robust
    fill(delta, 0.0)
    least = GAUGE_DAMPING if len(geometry.free) > geometry.dof else MIN_DAMPING
    first_damping = VALLEY_DAMPING if len(geometry.spreads) else FIRST_DAMPING
    sums, damping, corrected = Sums(math.inf, 0.0, 0.0, 0.0), least, False
    copy(model, trial)
    for iteration in range(iterations + 1):
        better = False
        if not iteration or not geometry.admits or admits(geometry.admits, trial, geometry.limits):
            found = normal_equations(geometry, rows, trial, loss, terms, robust, trial_system)
            drift = prior_cost(geometry, trial) - prior_cost(geometry, model)
            better = found.cost + drift * prior_variance(sums.spread, sums.weight) < sums.cost
            if better:
                settled = (sums.cost - found.cost) * found.weight < CONVERGED * found.spread
                sums, system, trial_system = found, trial_system, system
                copy(trial, model)
                if settled and geometry.refit:
                    return
            # A parameter that needs a prior lies in a flat, curved valley. A straight step along it climbs the wall,
            # so before it is given up, a damped step from there may come down again.
            corrected = len(geometry.spreads) > 0 and not (better or corrected)
            if corrected:
                _descend(geometry, trial_system, FIRST_DAMPING, 1.0, factor, delta)
                copy(trial, work.spare)
                retract(geometry.retract, work.spare, geometry.constants, delta, trial)
                continue
        if geometry.refit:
            if not (
                better and refit(geometry.refit, model, geometry.constants, rows.values, robust[: rows.length], trial)
            ):
                return
            continue
        damping = maximum(damping * 0.03, least) if better else maximum(damping * 30.0, first_damping)
        # Reweighting alone creeps: it overstates the Hessian by this ratio.
        boost = sums.weight / maximum(sums.curvature, sums.weight / MAX_BOOST) if better else 1.0
        if not _descend(geometry, system, damping, boost, factor, delta) * sums.weight > CONVERGED * sums.spread:
            return
        retract(geometry.retract, model, geometry.constants, delta, trial)


@helper
def limit_leverage(geometry: Geometry, rows: Rows, model: Vector, loss: Loss, most: float, work: Workspace) -> None:
    """Lower the weights of rows whose leverage is over `most` times the average (Mallows 1975)."""
    factor, free, lanes, weights = work.systems[2], geometry.free, packs(work.terms), packs(rows.weights)
    sums = normal_equations(geometry, rows, model, loss, work.terms, work.robust, work.systems[0])
    _descend(geometry, work.systems[0], MIN_DAMPING, 1.0, factor, work.delta)
    for start in range(0, pack_count(rows.length), geometry.block):
        stop = min(start + geometry.block, pack_count(rows.length))
        jacobian(geometry.jacobian, model, geometry.constants, rows.values, start, stop, work.terms)
        for j in range(stop - start):
            leverage = splat(0.0)
            for c in range(geometry.dim):
                for a in range(len(free)):
                    value = lanes[1 + free[a], c, j]
                    for b in range(a):
                        value -= factor[a, b] * lanes[1 + free[b], c, j]
                    lanes[1 + free[a], c, j] = value = value * factor[a, a]
                    leverage += value * value
            leverage *= packs(rows.precisions)[start + j]
            weights[start + j] *= minimum(most * geometry.dof / (sums.weight * leverage), 1.0)


@stage
def rough_covariance(geometry: Geometry, rows: Rows, model: Vector, loss: Loss) -> Matrix:
    """Of the free directions, with the priors, and with the rows trusted as little as they are beside a prior."""
    n, work = len(geometry.free), workspace(geometry, rows.length)
    sums = normal_equations(geometry, rows, model, loss, work.terms, work.robust, work.systems[0])
    strengths, covariance = work.systems[0, :n], np.zeros((n, n))
    for a in range(n):
        for b in range(a + 1):
            strengths[a, b] = strengths[b, a] = strengths[a, b] if abs(strengths[a, b]) < math.inf else 0.0
    directions = diagonalise(strengths)
    # Rounding leaves a hundredth as much of a direction that changes nothing.
    least = maximum(1e-13 * strengths[n - 1, n - 1], 1e-198)
    for k, direction in enumerate(directions):
        # Exact rows have no noise to weigh the prior by, but still cannot fix such a direction.
        variance = 1e6 * (1.0 + inner(model, model))
        if strengths[k, k] > least:
            variance = prior_variance(sums.spread, sums.weight) / strengths[k, k]
        for a in range(n):
            for b in range(n):
                covariance[a, b] += variance * direction[a] * direction[b]
    return covariance
